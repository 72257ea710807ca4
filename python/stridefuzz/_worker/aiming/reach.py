"""Watches which code of PyTorch's compiler runs, which patterns apply, and what kernels come of it.

A line or a branch is told once and then costs nothing. Before Python 3.12 neither is seen.
"""

from __future__ import annotations

import collections
import functools
import inspect
import os
import sys
from pathlib import Path
from types import CodeType
from typing import Any

import torch

from stridefuzz._worker.locating.compiler_steps import has_hooks, name_of_pattern
from stridefuzz._worker.locating.places import codes_in
from stridefuzz._worker.running.case import Function

HOME = Path(torch.__file__).parent
FOLDERS = ("_inductor", "_functorch", "_decomp", "_refs", "utils/_sympy", "_dynamo")
PREFIXES = tuple(f"{HOME / folder}{os.sep}" for folder in FOLDERS)
MOST_TIMES_ONE_WAY = 200  # Python can only stop watching both ways of a branch at once.
MONITORING: Any = getattr(sys, "monitoring", None)
TOOL = 4  # Python reserves none of 3 and 4.


def path_of(code: CodeType) -> str:
    return code.co_filename[len(str(HOME)) + 1 :]


def is_function(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_OPTIMIZED)


def census(only: list[str] | None) -> dict[str, dict[str, list[int]]]:
    """By file, the lines of each function."""
    files: dict[str, dict[str, list[int]]] = {}
    for path in (x for folder in FOLDERS if MONITORING for x in (HOME / folder).rglob("*.py")):
        if only is not None and str(path.relative_to(HOME)) not in only:
            continue
        module = compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
        for code in filter(is_function, codes_in(module)):
            lines = {line for _, _, line in code.co_lines() if line and line != code.co_firstlineno}
            if lines:
                files.setdefault(path_of(code), {}).setdefault(code.co_qualname, []).extend(lines)
    return files


def shape_of(node: Any) -> str:
    """What the scheduler has put into one kernel, whatever its sizes and pointwise operators."""
    parts = set()
    for buffer in (x.node for x in node.get_nodes()):
        loops = getattr(buffer, "data", buffer)
        reduction = getattr(loops, "reduction_type", None)
        rank = len(getattr(loops, "ranges", ()))
        parts.add(f"{type(loops).__name__} {reduction or rank}")
    return f"{type(node).__name__}: {', '.join(sorted(parts))}"


class Reach:
    def __init__(self) -> None:
        self.is_hooked = False
        self.lines: dict[str, list[int]] = collections.defaultdict(list)
        self.branches: dict[str, list[int]] = collections.defaultdict(list)
        self.patterns: set[str] = set()
        self.kernel_shapes: set[str] = set()
        self.codes: list[CodeType] = []  # In which something new has run.
        self.ways: dict[tuple[int, int], list[int]] = {}

    def take(self) -> dict[str, Any]:
        news = {
            "lines": dict(self.lines),
            "branches": dict(self.branches),
            "patterns": sorted(self.patterns),
            "kernel_shapes": sorted(self.kernel_shapes),
        }
        for told in (self.lines, self.branches, self.patterns, self.kernel_shapes):
            told.clear()
        return news

    def take_functions(self) -> set[str]:
        codes, self.codes = {id(x): x for x in self.codes}.values(), []
        return {f"{path_of(x)} {x.co_qualname}" for x in codes}

    def on_start(self, code: CodeType, _: int) -> Any:
        if code.co_filename.startswith(PREFIXES) and is_function(code):
            events = MONITORING.events
            MONITORING.set_local_events(TOOL, code, events.LINE | events.BRANCH)
        return MONITORING.DISABLE

    def on_line(self, code: CodeType, line: int) -> Any:
        self.lines[path_of(code)].append(line)
        self.codes.append(code)
        return MONITORING.DISABLE

    def on_branch(self, code: CodeType, source: int, destination: int) -> Any:
        taken = self.ways.setdefault((id(code), source), [0])  # A count, and then the ways.
        taken[0] += 1
        if destination not in taken[1:]:
            taken.append(destination)
            self.codes.append(code)
            self.branches[path_of(code)].append(
                code.co_firstlineno << 40 | source << 20 | destination
            )
        return MONITORING.DISABLE if len(taken) > 2 or taken[0] > MOST_TIMES_ONE_WAY else None

    def watch(self, runs_inductor: bool) -> None:
        if MONITORING and MONITORING.get_tool(TOOL) is None:
            self.watch_code()
        if runs_inductor and not self.is_hooked and has_hooks():
            self.hook_inductor()

    def watch_code(self) -> None:
        events = MONITORING.events
        MONITORING.use_tool_id(TOOL, "stridefuzz")
        callbacks: dict[int, Any] = {
            events.PY_START: self.on_start,
            events.LINE: self.on_line,
            events.BRANCH: self.on_branch,
        }
        # Dynamo would try to compile one that is called from a compiled function.
        for function in (*callbacks.values(), path_of, is_function):
            torch._dynamo.eval_frame.skip_code(function.__code__)
        for event, callback in callbacks.items():
            MONITORING.register_callback(TOOL, event, callback)
        MONITORING.set_events(TOOL, events.PY_START)

    def hook_inductor(self) -> None:
        from torch._inductor import pattern_matcher, scheduler

        self.is_hooked = True

        def note_pattern(entry: Any) -> None:
            self.patterns.add(name_of_pattern(entry))

        def note_kernels(plan: Any) -> None:
            self.kernel_shapes.update(map(shape_of, plan.nodes))

        for kind in pattern_matcher.PatternEntry.__subclasses__():
            call_first(note_pattern, kind, "apply")
        call_first(note_kernels, scheduler.Scheduler, "codegen")


def call_first(note: Function, owner: type, method: str) -> None:
    usual = getattr(owner, method)

    @functools.wraps(usual)
    def noted(self: Any, *arguments: Any, **options: Any) -> Any:
        note(self)
        return usual(self, *arguments, **options)

    setattr(owner, method, noted)


REACH = Reach()
