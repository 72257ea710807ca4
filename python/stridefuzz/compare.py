"""Lays eager's observations beside a pipeline's, for the oracle to judge."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any, Callable, Iterable, Sequence

import torch
from torch import Tensor

from stridefuzz.case import Case, Function
from stridefuzz.facts import facts_by_role, layouts_in, numbers
from stridefuzz.hazards import Hazards, OrderDependent
from stridefuzz.observe import Observation, observe
from stridefuzz.pipelines import Pipeline, Watched
from stridefuzz.reference import reference_runs
from stridefuzz.tensors import Snapshot

MOST_ELEMENTS_SENT = 4096


def as_json(values: Tensor) -> list[float | str]:
    return [x if math.isfinite(x) else str(x) for x in values.tolist()]


def telling_places(eager: Tensor, traced: Tensor) -> Tensor:
    """Of a large tensor: the elements that are furthest off, and a sample of all."""
    everywhere = torch.arange(eager.numel(), device=eager.device)
    if eager.numel() <= MOST_ELEMENTS_SENT:
        return everywhere
    distance = (traced - eager).abs().nan_to_num(nan=math.inf).where(eager.isfinite(), 0)
    relative = distance / (eager.abs().nan_to_num() + eager.nan_to_num(0, 0, 0).abs().mean())
    few = MOST_ELEMENTS_SENT // 16
    sample = everywhere[:: 2 * eager.numel() // MOST_ELEMENTS_SENT | 1]
    return torch.cat([distance.topk(few).indices, relative.topk(few).indices, sample])


def differ(left: Snapshot | None, right: Snapshot | None, negligible: float = 0) -> bool:
    """Whether both have values, of one shape, that are worth sending."""
    if not left or not right or left.values is None or right.values is None:
        return False
    a, b = left.values, right.values
    if a.shape != b.shape or a.dtype != b.dtype or torch.equal(a, b):
        return False
    if not (a.is_floating_point() or a.is_complex()):
        return True
    # The least tolerance that oracle/values.cpp gives an element.
    relative = negligible and max(negligible, 2 * torch.finfo(a.dtype).eps)
    a, b = numbers(a), numbers(b)
    size = a.nan_to_num(0, 0, 0).abs()
    limit = (relative * size).clamp(min=negligible * min(1.0, float(size.max())))
    return not ((a == b) | ((a - b).abs() <= limit) | (a.isnan() & b.isnan())).all()


def any_differ(left: Observation, right: Observation) -> bool:
    return any(
        differ(ours, theirs)
        for role, snapshots in left.tensors.items()
        if role != "value"
        for ours, theirs in zip(snapshots, right.tensors.get(role, []))
    )


def fill_absent_gradients(left: Observation, right: Observation) -> None:
    """No gradient and a gradient of zeros mean the same."""
    ours, theirs = left.tensors.get("gradient", []), right.tensors.get("gradient", [])
    for index, (our, their) in enumerate(zip(ours, theirs)):
        if our is None and their is not None and their.values is not None:
            ours[index] = dataclasses.replace(their, values=torch.zeros_like(their.values))


def differing_values(
    eager: Observation,
    traced: Observation,
    references: Callable[[], list[Observation]],
    negligible: float,
) -> list[dict[str, Any]]:
    def entry(role: str, index: int) -> dict[str, Any]:
        runs = [eager, traced, *references()]
        snapshots = [run.tensors[role][index] for run in runs]
        values: list[Any] = [
            numbers(x.values) if x and x.values is not None else None for x in snapshots
        ]
        places = telling_places(values[0], values[1])
        ours, theirs, *exact = (
            as_json(x[places]) if x is not None and x.shape == values[0].shape else []
            for x in values
        )
        return {"role": role, "index": index, "eager": ours, "traced": theirs, "references": exact}

    return [
        entry(role, index)
        for role, snapshots in traced.tensors.items()
        for index, (ours, theirs) in enumerate(zip(eager.tensors[role], snapshots))
        if differ(ours, theirs, negligible)
    ]


def reseed(seed: int, inputs: Sequence[Tensor]) -> None:
    torch.default_generator.manual_seed(seed)
    if any(isinstance(x, Tensor) and x.is_cuda for x in inputs):
        torch.cuda.manual_seed(seed)


class Comparison:
    """Eager's run and a pipeline's, under one binding."""

    def __init__(
        self, case: Case, binding: int, pipeline: Pipeline, prepared: Function, negligible: float
    ) -> None:
        self.case, self.binding, self.negligible = case, binding, negligible
        self.eager = self.run(Observation("eager"), Pipeline(), case.program)
        self.traced = Observation("pipeline")
        if self.eager.error:
            return
        for before, after in zip(self.eager.tensors["value"], self.eager.tensors["input"]):
            if after and differ(before, after):  # Batch norm writes without counting a version.
                after.metadata["written"] = True
        self.run(self.traced, pipeline, prepared)

    def run(
        self, seen: Observation, way: Pipeline, program: Function, seed: int = 1
    ) -> Observation:
        inputs = self.case.make_inputs()[self.binding]  # Anew each time: a run may write to them.
        reseed(seed, inputs)
        return observe(seen, way, dataclasses.replace(self.case, program=program), inputs)

    def brief_report(self) -> dict[str, Any] | None:
        """Only if the two runs are alike in every respect."""
        if self.eager.error or self.traced.error:
            return None
        ours, theirs = facts_by_role(self.eager.tensors), facts_by_role(self.traced.tensors)
        for role, snapshots in self.traced.tensors.items():
            if layouts_in(ours[role][: len(snapshots)]) != layouts_in(theirs[role]) or any(
                differ(a, b, self.negligible) for a, b in zip(self.eager.tensors[role], snapshots)
            ):
                return None
        return {"repeats": True, "eager": {"value": ours["value"]}, "traced": {}, "values": []}

    def repeats(self, is_step: bool) -> bool:
        """False if eager's results show random numbers, arbitrary memory or an order of writes."""
        differs = any_differ(self.eager, self.traced)
        # A step comes from a program that has been run twice.
        if differs or not is_step:
            again = self.run(Observation("eager", filler=0x41), Pipeline(), self.case.program, 2)
            if again.error or any_differ(self.eager, again):
                return False
        if not differs:
            return True
        checked = self.run(Observation("eager"), Watched(Hazards()), self.case.program)
        return not checked.error or checked.error["type"] != OrderDependent.__name__

    def report(self, is_step: bool = False) -> dict[str, Any]:
        eager, traced = self.eager, self.traced
        if eager.error:
            return {"invalid": eager.error}
        repeats = self.repeats(is_step)
        fill_absent_gradients(eager, traced)
        fill_absent_gradients(traced, eager)

        @functools.lru_cache(maxsize=None)
        def references() -> list[Observation]:
            runs = reference_runs(eager, self.case, self.binding)
            for reference in runs:
                fill_absent_gradients(reference, eager)
            return runs

        return {
            "repeats": repeats,
            "error": traced.error,
            "eager": facts_by_role(eager.tensors, with_data=True),
            "traced": facts_by_role(traced.tensors),
            "values": differing_values(eager, traced, references, self.negligible)
            if repeats
            else [],
        }


def compare_bindings(
    case: Case, pipeline: Pipeline, negligible: float, may_be_brief: bool
) -> list[dict[str, Any]]:
    prepared = pipeline.prepare(case)
    comparisons: Iterable[Comparison] = (
        Comparison(case, binding, pipeline, prepared, negligible)
        for binding in range(len(case.make_inputs()))
    )
    if may_be_brief:
        comparisons = list(comparisons)
        briefs = [brief for x in comparisons if (brief := x.brief_report())]
        if len(briefs) == len(comparisons):
            return briefs
    return [comparison.report() for comparison in comparisons]
