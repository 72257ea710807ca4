"""The functions that a program's Python source, or a user's case file, defines."""

from __future__ import annotations

import collections
import functools
import linecache
import os
import sys
import tokenize
import types
from dataclasses import dataclass
from typing import Any, Callable, Sequence

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten

from stridefuzz._worker.distance import drift_between
from stridefuzz._worker.tensors import Snapshot

Function = Callable[..., Any]
RUNS: collections.Counter[str] = collections.Counter()
# Added to a case file, and so to its repro, whose make_inputs() needs it.
MADE_ONCE = """

import io

import torch

inputs_made_once = io.BytesIO()  # Made once, so that every run gets a copy of the same.
torch.save(make_inputs(), inputs_made_once)


def make_inputs():
    return torch.load(io.BytesIO(inputs_made_once.getvalue()), weights_only=False)
"""


def run_as_module(name: str, source: str, file: str, given: dict[str, Any]) -> dict[str, Any]:
    # Dynamo imports the module that a function says it is from, and remembers it by its name.
    sys.modules.pop(f"{name}_{RUNS[name]}", None)
    RUNS[name] += 1
    module = types.ModuleType(f"{name}_{RUNS[name]}")
    sys.modules[module.__name__] = module
    vars(module).update(given, __name__=module.__name__)
    if file.startswith("<"):
        # Dynamo takes a detour for a function whose source it cannot find, and not for a repro's.
        linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return vars(module)


def read_source(path: str) -> str:
    with tokenize.open(path) as file:
        return file.read()


@functools.lru_cache(maxsize=None)
def load_file(path: str) -> dict[str, Any]:
    """Runs a case file. Only once, since it may register operators."""
    sys.path.insert(0, os.path.dirname(path))
    sys.dont_write_bytecode = True  # The user's folder is not ours to write to.
    names = run_as_module("stridefuzz_file", read_source(path), path, {"__file__": path})
    if callable(names.get("make_inputs")) and not makes_the_same_anew(names["make_inputs"]):
        exec(MADE_ONCE, names)
    return names


def makes_the_same_anew(make_inputs: Function) -> bool:
    first, second = (tree_flatten(make_inputs())[0] for _ in range(2))

    def is_copy(x: Any, y: Any) -> bool:
        if not isinstance(x, Tensor) or not isinstance(y, Tensor):
            return not isinstance(x, (int, float)) or x == y
        ours, theirs = Snapshot.of(x), Snapshot.of(y)
        assert ours and theirs
        is_shared = ours.storage._cdata == theirs.storage._cdata
        return not is_shared and not drift_between(ours, theirs)

    return len(first) == len(second) and all(map(is_copy, first, second))


@dataclass(frozen=True)
class Case:
    program: Function
    make_inputs: Callable[[], Sequence[Sequence[Any]]]
    make_tangents: Function | None = None
    is_generated: bool = True  # If so, each statement is one dispatcher call.
    parameters: Sequence[Any] = ()  # Their gradients are numbered after those of the inputs.
    recorded_program: Function | None = None  # If it has regions.

    @staticmethod
    def from_source(source: str, given: dict[str, Any], backward: bool) -> Case:
        """The source has the given names at hand, and may replace them."""
        names = run_as_module("stridefuzz_case", "import torch\n" + source, "<program>", given)
        is_generated = names["program"] is not given.get("program")
        return Case(
            names["program"],
            names["make_inputs"],
            names["make_tangents"] if backward else None,
            is_generated,
            () if is_generated else parameters_in(given),
            names.get("recorded_program") if is_generated else None,
        )


def as_list(result: Any) -> list[Any]:
    """The results of a call, with lists flattened."""
    if isinstance(result, (tuple, list)):
        return [item for part in result for item in as_list(part)]
    return [result]


def leaves_of(result: Any) -> list[Any]:
    """The results of a program, which may nest them in any container that PyTorch knows."""
    return [leaf for leaf in tree_flatten(result)[0] if leaf is not None]


def parameters_in(names: dict[str, Any]) -> list[Any]:
    """Those of the modules that a file defines. oracle/repro/script.py lists the same."""
    modules = [value for value in names.values() if isinstance(value, torch.nn.Module)]
    return [p for p in torch.nn.ModuleList(modules).parameters() if p.requires_grad]
