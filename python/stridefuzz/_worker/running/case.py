"""The functions that a program's Python source, or a user's case file, defines."""

from __future__ import annotations

import collections
import functools
import linecache
import os
import sys
import tokenize
import types
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Mapping, Sequence

from torch import Tensor

from stridefuzz._worker.comparing.distance import drift_between
from stridefuzz._worker.running.tensors import Snapshot
from stridefuzz.harness import Harness, tensors_in

Function = Callable[..., Any]
RUNS: collections.Counter[str] = collections.Counter()
HARNESS = "stridefuzz_harness"  # Its name in a case file. oracle/repro/script.py has the same.
# These are added to a case file that needs them, and so to its repro.
BY_KEYWORD = """

def program(*inputs, own=program, names=tuple(make_inputs()[0])):
    return own(**dict(zip(names, inputs)))


def make_inputs(own=make_inputs, names=tuple(make_inputs()[0])):
    return [tuple(arguments[name] for name in names) for arguments in own()]
"""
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


def run_file(name: str, path: str) -> dict[str, Any]:
    sys.path.insert(0, os.path.dirname(path))
    sys.dont_write_bytecode = True  # The user's folder is not ours to write to.
    return run_as_module(name, read_source(path), path, {"__file__": path})


@functools.lru_cache(maxsize=None)
def load_file(path: str) -> dict[str, Any]:
    """Runs a case file. Only once, since it may register operators."""
    names = run_file("stridefuzz_file", path)
    names["stridefuzz_additions"] = ""

    def add(source: str) -> None:
        exec(source, names)
        names["stridefuzz_additions"] += source

    for function in ("program", "make_inputs"):
        if not callable(names.get(function)):
            raise NameError(f"a case file must define {function}()")
    if takes_keywords(names["make_inputs"]()):
        add(BY_KEYWORD)
    if not makes_the_same_anew(names["make_inputs"]):
        add(MADE_ONCE)
    names[HARNESS] = Harness(names)
    return names


def takes_keywords(bindings: Any) -> bool:
    if isinstance(bindings, (list, tuple)) and bindings:
        if all(isinstance(inputs, (list, tuple)) for inputs in bindings):
            return False
        if all(isinstance(x, Mapping) and x.keys() == bindings[0].keys() for x in bindings):
            return True
    raise TypeError(
        "make_inputs() must return a list of argument tuples, or of dicts with the same keywords"
    )


def makes_the_same_anew(make_inputs: Function) -> bool:
    first, second = (tensors_in(make_inputs()) for _ in range(2))

    def is_copy(x: Tensor, y: Tensor) -> bool:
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
    harness: Harness | None = None  # For a case file as it is written.
    recorded_program: Function | None = None  # If it has regions.
    results_seen: Function | None = None  # What a watched command got under the first binding.
    # The harness's storages that were found unchanged when the last run had ended.
    intact: set[int] = field(default_factory=set)

    @property
    def is_generated(self) -> bool:
        """If so, each statement is one dispatcher call."""
        return self.harness is None

    @property
    def parameters(self) -> Sequence[Any]:
        """Their gradients are numbered after those of the inputs."""
        return self.harness.parameters if self.harness else ()

    def inputs(self, binding: int) -> Sequence[Any]:
        """Anew for each run, which may write to them, or to what the file has defined."""
        inputs = self.make_inputs()[binding]
        if self.harness:
            self.harness.reset(() if self.harness.inputs_change_state else self.intact)
            self.intact.clear()
        return inputs

    @staticmethod
    def from_source(source: str, given: dict[str, Any], backward: bool, slot: str = "") -> Case:
        """The source has the given names at hand, and may replace them.

        Cases that are alive together need slots of their own, as Dynamo knows a function by file.
        """
        module, file = f"stridefuzz_case{slot}", f"<program{slot}>"
        names = run_as_module(module, "import torch\n" + source, file, given)
        case = Case(
            names["program"], names["make_inputs"], names["make_tangents"] if backward else None
        )
        if names["program"] is not given.get("program"):
            return replace(case, recorded_program=names.get("recorded_program"))
        harness = names.get(HARNESS) or Harness(names)
        harness.earlier_calls = 0  # A pipeline's source may have set it.
        return replace(case, harness=harness, results_seen=names.get("stridefuzz_results_seen"))


def as_list(result: Any) -> list[Any]:
    """The results of a call, with lists flattened."""
    if isinstance(result, (tuple, list)):
        return [item for part in result for item in as_list(part)]
    return [result]
