"""Lays eager's observations beside a pipeline's, for the oracle to judge."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any, Sequence

import torch
from torch import Tensor

from stridefuzz._worker.case import Case
from stridefuzz._worker.distance import Thresholds, differ
from stridefuzz._worker.facts import facts_by_role, numbers, selected
from stridefuzz._worker.observe import Observation, Site, observe
from stridefuzz._worker.pipeline import Pipeline, eager_under
from stridefuzz._worker.races import RaceRecorder
from stridefuzz._worker.reference import reference_runs

MOST_ELEMENTS_SENT = 4096


@dataclasses.dataclass(frozen=True)
class Screen:
    """What the oracle need not be sent. Screen in oracle/compare/mismatch.h."""

    thresholds: Thresholds
    compared_fields: list[str]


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


def values_at(site: Site, runs: list[Observation]) -> Any:
    """The runs are eager's, the pipeline's, and the references."""
    role, index = site
    snapshots = [run.at(site) for run in runs]
    values: list[Any] = [
        numbers(x.values) if x and x.values is not None else None for x in snapshots
    ]
    places = telling_places(values[0], values[1])
    ours, theirs, *exact = (
        as_json(x[places]) if x is not None and x.shape == values[0].shape else [] for x in values
    )
    return {"role": role, "index": index}, {"eager": ours, "traced": theirs, "references": exact}


def reseed(seed: int, inputs: Sequence[Tensor]) -> None:
    torch.default_generator.manual_seed(seed)
    if any(isinstance(x, Tensor) and x.is_cuda for x in inputs):
        torch.cuda.manual_seed(seed)


class Comparison:
    """Eager's run and a pipeline's, under one binding."""

    def __init__(
        self,
        case: Case,
        binding: int,
        pipeline: Pipeline,
        screen: Screen,
        eager: Observation | None = None,
    ) -> None:
        self.case, self.binding, self.screen = case, binding, screen
        self.as_observed = eager or self.run_eager()
        self.eager = self.as_observed.copy()
        self.traced = Observation("pipeline")
        if not self.eager.error:
            self.run(self.traced, pipeline)
            fill_absent_gradients(self.eager, self.traced)
            fill_absent_gradients(self.traced, self.eager)
        self.references = reference_runs(self.eager, case, binding)

    def run(self, seen: Observation, pipeline: Pipeline, seed: int = 1) -> Observation:
        inputs = self.case.make_inputs()[self.binding]  # Anew each time: a run may write to them.
        reseed(seed, inputs)
        return observe(seen, pipeline, self.case, inputs)

    def run_eager(self) -> Observation:
        eager = self.run(Observation("eager"), Pipeline())
        for before, after in zip(eager.tensors.get("value", []), eager.tensors.get("input", [])):
            if after and differ(before, after):  # Batch norm writes without counting a version.
                after.metadata["written"] = True
        return eager

    @functools.cached_property
    def exact(self) -> Observation:
        exact = next(self.references)
        fill_absent_gradients(exact, self.eager)
        return exact

    def differs_at(self, site: Site, exact: Observation | None = None) -> bool:
        ours, theirs = self.eager.at(site), self.traced.at(site)
        return differ(ours, theirs, self.screen.thresholds, exact.at(site) if exact else None)

    @functools.cached_property
    def differing_sites(self) -> list[Site]:
        return [
            (role, index)
            for role, row in self.traced.tensors.items()
            for index in range(min(len(row), len(self.eager.tensors[role])))
            if self.differs_at((role, index))
        ]

    @functools.cached_property
    def doubtful_sites(self) -> list[Site]:
        """Where the values are past the threshold, also given eager's own error."""
        return [
            x for x in self.differing_sites if self.exact.error or self.differs_at(x, self.exact)
        ]

    def doubtful_values(self) -> list[Any]:
        if not self.doubtful_sites:
            return []
        references = [] if self.exact.error else [self.exact, *self.references]
        if any(run.error for run in references):
            references = []
        for run in references:
            fill_absent_gradients(run, self.eager)
        runs = [self.eager, self.traced, *references]
        return [values_at(site, runs) for site in self.doubtful_sites]

    def has_equal_layouts(self) -> bool:
        ours, theirs = facts_by_role(self.eager.tensors), facts_by_role(self.traced.tensors)
        fields = self.screen.compared_fields
        return not self.traced.error and all(
            selected(ours[role][: len(row)], fields) == selected(row, fields)
            for role, row in theirs.items()
        )

    @functools.cached_property
    def rerun_differs(self) -> bool:
        """Whether eager gives other values on other random numbers and uninitialised memory."""
        again = self.run(Observation("eager", filler=0x41), Pipeline(), seed=2)
        return bool(again.error) or any_differ(self.eager, again)

    @functools.cached_property
    def races(self) -> list[dict[str, Any]]:
        recorder = RaceRecorder()
        if any_differ(self.eager, self.traced):
            self.run(Observation("eager"), eager_under(recorder))
        return recorder.races

    def is_screened_out(self) -> bool:
        """Whether a full report would hold nothing but what eager has twice."""
        if self.eager.error or not self.has_equal_layouts():
            return False
        return not self.differing_sites or not (
            self.doubtful_sites or self.rerun_differs or self.races
        )

    def brief_report(self) -> dict[str, Any]:
        return {"eager": facts_by_role({"value": self.eager.tensors["value"]})}

    def report(self, is_step: bool = False) -> dict[str, Any]:
        if self.eager.error:
            return {"invalid": self.eager.error}
        # A step comes from a program that has been run twice.
        rerun_differs = (not is_step or any_differ(self.eager, self.traced)) and self.rerun_differs
        return {
            "rerun_differs": rerun_differs,
            "races": self.races,
            "error": self.traced.error,
            "eager": facts_by_role(self.eager.tensors, with_data=True),
            "traced": facts_by_role(self.traced.tensors),
            "values": [] if rerun_differs else self.doubtful_values(),
        }


def compare_bindings(
    case: Case, pipeline: Pipeline, screen: Screen, eager_runs: dict[int, Observation] | None
) -> list[dict[str, Any]]:
    """With `eager_runs`, which it uses and adds to, the answer may be brief."""
    bindings = range(len(case.make_inputs()))
    if eager_runs is None:
        return [Comparison(case, i, pipeline, screen).report() for i in bindings]
    comparisons = [Comparison(case, i, pipeline, screen, eager_runs.get(i)) for i in bindings]
    eager_runs.update({x.binding: x.as_observed for x in comparisons})
    is_brief = all(x.is_screened_out() for x in comparisons)
    return [x.brief_report() if is_brief else x.report() for x in comparisons]
