"""Plants one-line regressions in the PyTorch of this process. For --import.

$REGRESSIONS lists their names. The tables beside this file hold them, for PyTorch 2.16.0:

    [name]
    area = "lowering"      The part of the compiler.
    origin = "mechanical"  Or "written", or the number of the upstream fix that it undoes.
    file, function         Where, from torch/ on, with the function's qualified name.
    old, new               Text that stands once in that function, and what takes its place.
    call, inputs           Python for a function and its arguments, on which the result is wrong.
    how                    What that needs, among "dynamic", "backward" and "triton".
    options                Inductor's options that it needs, if any.
    script                 In place of call and inputs, Python that defines scenario(compile). That
                           yields tensors and numbers, in lists or dicts, of which one is wrong. Its
                           backend is aot_eager, or with how = ["cached"] Inductor with its caches,
                           and then each compile() resets Dynamo.
"""

from __future__ import annotations

import difflib
import gc
import importlib
import os
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, Iterable, Iterator

import tomllib
import torch

Regression = dict[str, Any]
HOME = Path(torch.__file__).parents[1]
ROWS = [
    (name, {**regression, "table": table.stem})
    for table in sorted(Path(__file__).parent.glob("*.toml"))
    for name, regression in tomllib.loads(table.read_text()).items()
]
REGRESSIONS: dict[str, Regression] = dict(ROWS)
assert len(REGRESSIONS) == len(ROWS), "two regressions have one name"


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from codes_in(inner)


def edited(file: str, regressions: Iterable[Regression]) -> str:
    """Each line keeps its number."""
    source = (HOME / file).read_text()
    codes = list(codes_in(compile(source, file, "exec", dont_inherit=True)))
    lines = source.splitlines(keepends=True)
    for x in regressions:
        own = [y for y in codes if y.co_qualname == x["function"]]
        ends = [max(z or 0 for _, z, _, _ in y.co_positions()) for y in own]
        numbers = {i for y, end in zip(own, ends) for i in range(y.co_firstlineno - 1, end)}
        places = [i for i in numbers if x["old"] in lines[i]]
        if len(places) != 1 or "\n" in x["old"] + x["new"]:
            raise ValueError(f"{x['function']} has {x['old']!r} in {len(places)} lines")
        lines[places[0]] = lines[places[0]].replace(x["old"], x["new"], 1)
    return "".join(lines)


def diff_of(regression: Regression) -> str:
    """With the headings that git gives its hunks."""
    file = regression["file"]
    old, new = (HOME / file).read_text(), edited(file, [regression])
    lines = list(
        difflib.unified_diff(
            old.splitlines(), new.splitlines(), f"a/{file}", f"b/{file}", "", "", 3, ""
        )
    )
    before = old.splitlines()[: int(lines[2].split()[1].lstrip("-").partition(",")[0]) - 1]
    lines[2] += " " + next((x for x in reversed(before) if x[:1].isidentifier()), "")
    return "\n".join(lines) + "\n"


def plant(names: Iterable[str]) -> None:
    """The functions that exist get the new code, so it does not matter what was imported before."""
    chosen = [REGRESSIONS[name] for name in names]
    changes: dict[tuple[str, CodeType], CodeType] = {}
    for file in dict.fromkeys(x["file"] for x in chosen):
        importlib.import_module(
            file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        )
        path = HOME / file
        sources = path.read_text(), edited(file, [x for x in chosen if x["file"] == file])
        old, new = (list(codes_in(compile(x, path, "exec", dont_inherit=True))) for x in sources)
        if len(old) != len(new):
            raise ValueError(f"a regression adds a function to {file}, or takes one away")
        changes.update({(str(path), x): y for x, y in zip(old, new) if x != y})
    files = {file for file, _ in changes}
    gc.unfreeze()
    for function in gc.get_objects():
        if type(function) is FunctionType and (code := function.__code__).co_filename in files:
            function.__code__ = changes.get((code.co_filename, code), code)


plant(os.environ.get("REGRESSIONS", "").split())
