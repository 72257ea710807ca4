"""Runs a scenario in eager and compiled, for a ScenarioRun of oracle/scenarios/judge.h."""

from __future__ import annotations

import contextlib
import importlib
import itertools
import re
import sys
from dataclasses import dataclass, field
from typing import Any, Iterator

import torch
from torch import Tensor

from stridefuzz._worker.aiming.reach import REACH
from stridefuzz._worker.running.caches import SWITCHES, graph_caches
from stridefuzz._worker.running.case import Function, as_list, run_as_module
from stridefuzz._worker.running.channel import PROGRESS
from stridefuzz._worker.running.kernels import kernels_built_together
from stridefuzz._worker.running.observe import describe
from stridefuzz._worker.running.pipeline import (
    Interposer,
    forget_compiled_code,
    settings_restored,
)

FILE = "<scenario>"
MOST_LINES_RUN = 100_000
SETTINGS_OF_SCENARIOS = [
    ("torch._dynamo.config", "skip_nnmodule_hook_guards"),
    ("torch._inductor.config", "freezing"),
    ("torch._inductor.config", "fallback_by_default"),
]
MOST_CHARACTERS = 200


@dataclass
class Run:
    steps: list[list[Any]] = field(default_factory=list)  # The facts that each has yielded.
    lines: list[int] = field(default_factory=list)  # On which it did.
    error: dict[str, Any] | None = None


def as_it_is(function: Function, *examples: Any) -> Function:
    return function


def run(source: str, compile: Function, most_steps: int | None = None) -> Run:
    seen = Run()
    try:
        names = run_as_module("stridefuzz_scenario", source, FILE, {})
        steps = names["scenario"](compile)
        with contextlib.closing(names["observed"](steps)) as observed:
            for facts in itertools.islice(observed, most_steps):
                PROGRESS.note()
                seen.steps.append(facts)
                seen.lines.append(steps.gi_frame.f_lineno)
    except Exception as error:
        seen.error = describe(error)
    return seen


@contextlib.contextmanager
def lines_limited() -> Iterator[None]:
    """Minimising may take away what ends a loop."""
    count = itertools.count()

    def trace(frame: Any, *_: Any) -> Any:
        if next(count) > MOST_LINES_RUN:
            raise TimeoutError("it does not end")
        return trace if frame.f_code.co_filename == FILE else None

    sys.settrace(lambda frame, *_: trace if frame.f_code.co_filename == FILE else None)
    try:
        yield
    finally:
        sys.settrace(None)


class Rounding(Interposer):
    """Finds the largest error that one rounding of any result could make."""

    largest = 0.0

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = op(*args, **kwargs)
        for x in [*as_list(args), *as_list(result)]:
            if isinstance(x, Tensor) and x.is_floating_point() and x.numel():
                size = float(x.detach().double().nan_to_num(0, 0, 0).abs().max())
                self.largest = max(self.largest, size * torch.finfo(x.dtype).eps)
        return result


class CountingCompiler:
    """Past its limits, or at what it cannot trace, Dynamo runs a function in eager."""

    def __init__(self, backend: str, package: Function | None) -> None:
        self.backend, self.package = torch._dynamo.lookup_backend(backend), package
        self.graphs_run = self.compiled_calls = 0

    def compile_graph(self, graph: Any, inputs: Any) -> Function:
        compiled = self.backend(graph, inputs)

        def run_graph(*arguments: Any) -> Any:
            self.graphs_run += 1
            return compiled(*arguments)

        return run_graph

    def __call__(self, function: Function, *examples: Any) -> Function:
        if examples:
            return self.package(function, *examples) if self.package else function
        compiled = torch.compile(function, backend=self.compile_graph)

        def call(*arguments: Any) -> Any:
            before = self.graphs_run
            result = compiled(*arguments)
            self.compiled_calls += self.graphs_run > before
            return result

        return call


def cache_hits() -> int:
    groups = torch._dynamo.utils.counters.values()
    return int(sum(x["fxgraph_cache_hit"] + x["autograd_cache_hit"] for x in groups))


def differences(eager: Run, compiled: Run, names: dict[str, Any]) -> list[dict[str, Any]]:
    """Up to the first after which the facts no longer go in step."""
    found = []
    for line, ours, theirs in zip(eager.lines, eager.steps, compiled.steps):
        for our, their in zip(ours, theirs):
            if not (gap := names["distance"](our, their)):
                continue
            kind = our[1] if our[:2] == their[:2] else "structure"
            texts = [
                names["shown"](x, y)[-MOST_CHARACTERS:] for x, y in ((our, their), (their, our))
            ]
            gap = min(gap, sys.float_info.max)
            found.append({"kind": kind, "texts": texts, "distance": gap, "line": line})
            found[-1]["place"] = re.sub(r"^step(\d+)", r"[\1]", our[0])
            found[-1]["has_numbers"] = isinstance(our[2], list) and kind == "value"
            if kind != "value":
                return found
    return found


def compare_scenario(
    source: str, backend: str | None, has_caches: bool, joins_kernels: bool, watches_code: bool
) -> dict[str, Any]:
    if watches_code:
        REACH.watch(runs_inductor=joins_kernels)
    with contextlib.ExitStack() as stack:
        stack.enter_context(settings_restored(SETTINGS_OF_SCENARIOS))
        stack.enter_context(graph_caches(as_for_user=False))
        if has_caches and hasattr(torch.compiler, "save_cache_artifacts"):  # From 2.7 on.
            artifacts = importlib.import_module("torch.compiler._cache").CacheArtifactManager
            stack.enter_context(artifacts.with_fresh_cache())
        with lines_limited():
            eager = run(source, as_it_is)
        answer: dict[str, Any] = {"invalid": eager.error, "steps": len(eager.steps)}
        if not eager.steps or not backend:
            return answer
        if has_caches:
            stack.enter_context(settings_restored(SWITCHES, to=True))
        forget_compiled_code()
        names, hits = run_as_module("stridefuzz_helpers", source, FILE, {}), cache_hits()
        compiler = CountingCompiler(backend, names["packaged"] if joins_kernels else None)
        with kernels_built_together() if joins_kernels else contextlib.nullcontext():
            compiled = run(source, compiler, len(eager.steps))
        answer.update(compiled_calls=compiler.compiled_calls, cache_hits=cache_hits() - hits)
        if compiled.error:
            answer.update(error=compiled.error, error_line=eager.lines[len(compiled.steps)])
        answer["differences"] = differences(eager, compiled, names)
        if answer["differences"]:
            answer["is_steady"] = not differences(eager, run(source, as_it_is), names)
            with Rounding() as rounding:
                run(source, as_it_is)
            answer["rounding"] = rounding.largest
        return answer
