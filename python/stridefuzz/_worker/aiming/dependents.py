"""Finds the operators and patterns whose Python code comes down to certain functions."""

from __future__ import annotations

import importlib
import inspect
import os
from types import CodeType, FunctionType
from typing import Any, Iterator

import torch

from stridefuzz._worker.aiming import patterns
from stridefuzz._worker.locating import rules
from stridefuzz._worker.locating.compiler_steps import has_hooks, name_of_pattern, source_of_pattern
from stridefuzz.harness import names_in

MOST_STEPS = 4  # From a rule. Further on, everything reaches everything.


def helpers_of(function: FunctionType) -> Iterator[Any]:
    """What it wraps, what it closes over, and what it names, also in a module that it names."""
    yield getattr(function, "__wrapped__", None)
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # It is not set yet.
            continue
    names = set(names_in(function.__code__))
    for value in (function.__globals__.get(name) for name in names):
        yield from map(vars(value).get, names) if inspect.ismodule(value) else [value]


def outermost_name(code: CodeType) -> str:
    return str(getattr(code, "co_qualname", code.co_name)).partition(".")[0]


class Search:
    """A place is the end of a file's path, and a function's name, or "" for all of the file."""

    def __init__(self, places: list[list[str]]) -> None:
        self.places = [(file, function) for file, function in places]
        self.met: set[tuple[str, str]] = set()
        self.known: dict[tuple[Any, int], bool] = {}

    def is_at_place(self, code: CodeType) -> bool:
        names = ("", code.co_name, outermost_name(code))
        found = {x for x in self.places if x[1] in names and code.co_filename.endswith(x[0])}
        self.met |= found
        return bool(found)

    def reaches(self, function: Any, steps: int = MOST_STEPS) -> bool:
        if not isinstance(function, FunctionType):
            return False
        if (function, steps) not in self.known:
            self.known[function, steps] = False  # For one that calls itself.
            wrapped = getattr(function, "__wrapped__", None)
            helpers = helpers_of(function) if steps else [wrapped]
            found = [self.reaches(x, steps - (x is not wrapped)) for x in helpers]
            self.known[function, steps] = self.is_at_place(function.__code__) or any(found)
        return self.known[function, steps]


def rule_tables(with_inductor: bool) -> list[Any]:
    tables = rules.all_tables()
    if with_inductor:
        tables.append(importlib.import_module("torch._inductor.lowering").lowerings)
        tables.append(importlib.import_module("torch._inductor.decomposition").decompositions)
    return tables


def dependents_of(places: list[list[str]], device: str) -> dict[str, Any]:
    search = Search(places)
    with_inductor = any(f"_inductor{os.sep}" in file for file, _ in places)
    ops = {
        str(op)
        for table in rule_tables(with_inductor)
        for op, rule in list(table.items())
        if isinstance(op, torch._ops.OpOverload)
        and any([search.reaches(x) for x in (rule, *op.py_kernels.values())])
    }
    names = set()
    if with_inductor and has_hooks():
        patterns.register_all(device)
        for entry, _ in patterns.entries():
            if any([search.reaches(x) for x in (source_of_pattern(entry), entry.extra_check)]):
                names.add(name_of_pattern(entry))
    unmet = [x for x in search.places if x not in search.met]
    return {"ops": sorted(ops), "patterns": sorted(names), "unmet": unmet}
