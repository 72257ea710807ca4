"""Each dispatcher call of an eager run, tried alone in the pipeline on eager's own operands.

These are the calls below autograd, forward and backward: layer_norm shows as native_layer_norm
and native_layer_norm_backward.
"""

from __future__ import annotations

import os
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from stridefuzz._worker.comparing.compare import Comparison, Screen
from stridefuzz._worker.importing.spelling import Name, arguments_text
from stridefuzz._worker.locating.rules import trace_rule
from stridefuzz._worker.running.case import Case
from stridefuzz._worker.running.observe import Observation, observe
from stridefuzz._worker.running.pipeline import Interposer, Pipeline, eager_under
from stridefuzz._worker.running.tensors import copy_with_storages, is_strided

RULES: dict[Any, dict[str, Any]] = {}  # Watching a rule run costs many times as much as the run.


class Step:
    """One call, with copies of its operands as they were."""

    def __init__(self, op: Any, args: Any, kwargs: Any, seen: Observation) -> None:
        self.op = op
        self.phase, self.call = seen.phase, seen.call
        self.leaves, self.structure = tree_flatten((args, kwargs))
        self.places = [i for i, leaf in enumerate(self.leaves) if isinstance(leaf, Tensor)]
        self.operands = copy_with_storages([self.leaves[i] for i in self.places])

    def arguments(self, *operands: Any) -> Any:
        leaves = list(self.leaves)
        for place, operand in zip(self.places, operands):
            leaves[place] = operand
        return tree_unflatten(leaves, self.structure)

    def run(self, *operands: Tensor) -> Any:
        args, kwargs = self.arguments(*operands)
        return self.op(*args, **kwargs)

    def as_case(self) -> Case:
        return Case(self.run, lambda: [copy_with_storages(self.operands)])

    def rule_in(self, pipeline: Pipeline, error: str | None) -> dict[str, Any]:
        key = (self.op, pipeline, error, *(x.dtype for x in self.operands))

        def watch(_: Any, operands: Any) -> None:
            args, kwargs = self.arguments(*operands)
            RULES[key] = trace_rule(self.op, lambda: self.op(*args, **kwargs))

        if key not in RULES:
            pipeline.run(watch, None, copy_with_storages(self.operands))
        return RULES[key]

    def arguments_text(self) -> str:
        """In the syntax of a program file, with operands named x0, x1..."""
        args, kwargs = self.arguments(*(Name(f"x{i}") for i in range(len(self.places))))
        return arguments_text(args, {k: v for k, v in kwargs.items() if k != "device"})


class StepRecorder(Interposer):
    def __init__(self, seen: Observation, pipeline: Pipeline, calls: list[int]) -> None:
        super().__init__()
        self.calls = calls
        self.seen = seen
        self.pipeline = pipeline
        self.steps: list[Step] = []

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        is_wanted = (
            (self.seen.call is None or self.seen.call in self.calls)
            and op is not torch.ops.aten.detach.default
            and self.pipeline.has_rule(op)
        )
        if is_wanted:
            self.steps.append(Step(op, args, kwargs, self.seen))
        return op(*args, **kwargs)


def compare_step(step: Step, pipeline: Pipeline, screen: Screen, file: str) -> dict[str, Any]:
    comparison = Comparison(step.as_case(), 0, pipeline, screen)
    run = comparison.report()
    about = {"op": str(step.op), "arguments": step.arguments_text()}
    run["step"] = {**about, "phase": step.phase, "call": step.call}
    if "traced" not in run or (not run["values"] and comparison.has_equal_layouts()):
        return run
    if pipeline.shows_rules and all(map(is_strided, step.operands)):
        run["step"]["rule"] = step.rule_in(pipeline, run["error"] and run["error"]["type"])
    if file:
        os.makedirs(os.path.dirname(file), exist_ok=True)
        torch.save(step.operands, file)
        run["step"]["operands_file"] = file
    return run


def compare_steps(
    case: Case, pipeline: Pipeline, screen: Screen, binding: int, calls: list[int], folder: str
) -> list[dict[str, Any]]:
    """Those of the listed calls and of the backward, or all of a case as it is written."""
    seen = Observation("eager")
    recorder = StepRecorder(seen, pipeline, calls)
    observe(seen, eager_under(recorder), case, case.inputs(binding))
    return [
        compare_step(step, pipeline, screen, folder and os.path.join(folder, f"{number}.pt"))
        for number, step in enumerate(recorder.steps)
    ]
