"""Lays eager's observations beside a pipeline's, for the oracle to judge."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import math
from typing import Any, Sequence, cast

import torch
from torch import Tensor

from stridefuzz._worker.case import Case
from stridefuzz._worker.distance import Thresholds, differ, drift_between
from stridefuzz._worker.facts import facts_by_role, numbers, selected
from stridefuzz._worker.observe import Observation, Site, observe, random_state, reseed
from stridefuzz._worker.pipeline import Pipeline, eager_under, graphs_compiled
from stridefuzz._worker.races import RaceRecorder
from stridefuzz._worker.reference import plain_inputs, reference_runs

MOST_ELEMENTS_SENT = 4096
# For each further eager run, the byte that fills uninitialised memory: as floats, a positive
# number, a NaN and a negative number.
FILLERS = [0x41, 0xFF, 0xC1]
RERUNS_IF_RANDOM = 12  # A few random bits can come out the same several times.


@dataclasses.dataclass(frozen=True)
class Screen:
    """What the oracle need not be sent. Screen in oracle/compare/mismatch.h."""

    thresholds: Thresholds
    compared_fields: list[str]
    runs_our_own: bool = True  # False once a run in float64, or for races, has killed a worker.


def as_json(values: Tensor) -> list[float | str]:
    return [x if math.isfinite(x) else str(x) for x in values.tolist()]


def telling_places(eager: Tensor, traced: Tensor) -> Tensor:
    """Of a large tensor: the elements that are furthest off, and a sample of all."""
    everywhere = torch.arange(eager.numel())
    if eager.numel() <= MOST_ELEMENTS_SENT:
        return everywhere
    agrees = (traced == eager) | (traced.isnan() & eager.isnan())
    distance = (traced - eager).abs().nan_to_num(math.inf, math.inf).where(~agrees, 0)
    # An overflow that means nothing is not to crowd out a wrong number.
    of_numbers = distance.where(eager.isfinite(), 0)
    relative = of_numbers / (eager.abs().nan_to_num() + eager.nan_to_num(0, 0, 0).abs().mean())
    few = MOST_ELEMENTS_SENT // 16
    sample = everywhere[:: 2 * eager.numel() // MOST_ELEMENTS_SENT | 1]
    return torch.cat([distance.topk(few).indices, relative.topk(few).indices, sample])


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
    if snapshots[0] and snapshots[1] and snapshots[0].metadata["dtype"] == "int64":
        # A double has too few digits to tell large integers apart.
        left, right = (cast(Tensor, x.values).flatten() for x in snapshots[:2] if x)
        is_lost = (left != right) & (values[0] == values[1])
        values[1] = values[1].where(~is_lost, values[1].nextafter(2 * values[1]))
    places = telling_places(values[0], values[1])
    ours, theirs, *exact = (
        as_json(x[places]) if x is not None and x.shape == values[0].shape else [] for x in values
    )
    return {"role": role, "index": index}, {"eager": ours, "traced": theirs, "references": exact}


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
        self.case, self.binding, self.pipeline, self.screen = case, binding, pipeline, screen
        self.as_observed = eager or self.run_eager()
        self.eager = self.as_observed.copy()
        self.traced = Observation("pipeline")
        graphs = graphs_compiled()
        if not self.eager.error:
            self.run(self.traced, pipeline)
        self.has_compiled = graphs_compiled() > graphs
        fill_absent_gradients(self.eager, self.traced)
        fill_absent_gradients(self.traced, self.eager)
        if self.eager.has_plain_control_flow and not self.has_equal_layouts(("input", "output")):
            self.take_results_of_real_control_flow()
        self.references = reference_runs(case, binding)

    def run(self, seen: Observation, pipeline: Pipeline, seed: int = 1) -> Observation:
        inputs = self.case.make_inputs()[self.binding]  # Anew each time: a run may write to them.
        reseed(inputs, seed)
        return observe(seen, pipeline, self.case, inputs)

    def run_eager(self) -> Observation:
        eager = self.run(Observation("eager"), Pipeline())
        for before, after in zip(eager.tensors.get("value", []), eager.tensors.get("input", [])):
            if after and differ(before, after):  # Batch norm writes without counting a version.
                after.metadata["written"] = True
        return eager

    def take_results_of_real_control_flow(self) -> None:
        """It has rules and layouts that the plain Python in its place lacks."""
        real = self.run(Observation("eager"), Pipeline(exposes_nodes=False))
        self.eager.error = real.error
        if not real.error:
            self.eager.tensors["input"] = real.tensors["input"]
            self.eager.tensors["output"] = real.tensors["output"]

    @functools.cached_property
    def exact(self) -> Observation:
        if not self.screen.runs_our_own:
            return Observation("ours", error={"type": "Lost"})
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

    def has_equal_layouts(self, roles: Sequence[str] = ()) -> bool:
        """In these roles, or else in all."""
        ours, theirs = facts_by_role(self.eager.tensors), facts_by_role(self.traced.tensors)
        fields = self.screen.compared_fields
        return not (self.traced.error or self.traced.survived) and all(
            selected(ours[role][: len(row)], fields) == selected(row, fields)
            for role, row in theirs.items()
            if role in roles or not roles
        )

    def draws_random_numbers(self) -> bool:
        inputs = self.case.make_inputs()[self.binding]
        reseed(inputs)
        before = random_state(inputs)
        with contextlib.suppress(Exception):  # The rerun will show that too.
            self.case.program(*inputs)
        return before != random_state(inputs)

    def drifts(self, reruns: int) -> tuple[list[Any], bool]:
        """What changes with other random numbers and memory, and whether eager then raises."""
        found: dict[Site, dict[str, float]] = {}
        raises = False
        for number, filler in zip(range(reruns), itertools.cycle(FILLERS)):
            again = self.run(Observation("eager", filler=filler), Pipeline(), seed=2 + number)
            fill_absent_gradients(again, self.eager)
            raises = raises or bool(again.error)
            for role, row in self.eager.tensors.items():
                for index, first in enumerate(row):
                    site = (role, index)
                    drift = drift_between(first, again.at(site))
                    if drift and (site not in found or drift["share"] > found[site]["share"]):
                        found[site] = drift
        return [({"role": x[0], "index": x[1]}, drift) for x, drift in found.items()], raises

    def reruns_needed(self, insists: bool) -> int:
        if self.doubtful_sites or self.has_other_shapes() or self.traced.error:
            is_random = bool(self.doubtful_sites) and self.draws_random_numbers()
            return RERUNS_IF_RANDOM if is_random else len(FILLERS)
        return int(insists)

    def has_other_shapes(self) -> bool:
        return any(
            ours.values.shape != theirs.values.shape
            for role, row in self.traced.tensors.items()
            for ours, theirs in zip(self.eager.tensors[role], row)
            if ours and theirs and ours.values is not None and theirs.values is not None
        )

    def races(self) -> list[dict[str, Any]]:
        if not self.doubtful_sites or not self.screen.runs_our_own:
            return []
        recorder = RaceRecorder()
        inputs = plain_inputs(self.case, self.binding)
        reseed(inputs)
        seen = observe(Observation("ours"), eager_under(recorder), self.case, inputs)
        return recorder.described(seen, self.case.parameters) if recorder.races else []

    def is_screened_out(self) -> bool:
        """Whether a full report would hold nothing but what eager has twice."""
        return not self.eager.error and self.has_equal_layouts() and not self.doubtful_sites

    def brief_report(self) -> dict[str, Any]:
        return {
            "eager": facts_by_role({"value": self.eager.tensors["value"]}),
            "has_summed_gradient": self.eager.has_summed_gradient,
        }

    def report(self, insists_on_rerun: bool = False) -> dict[str, Any]:
        for run in filter(Observation.is_beyond_mock, (self.eager, self.traced)):
            return {"error": run.error}
        if self.eager.error:
            return {"invalid": self.eager.error}
        drifts, rerun_raises = self.drifts(self.reruns_needed(insists_on_rerun))
        return {
            "drifts": drifts,
            "rerun_raises": rerun_raises,
            "races": self.races(),
            "error": self.traced.error,
            "survived": self.traced.survived,
            "eager": facts_by_role(self.eager.tensors, with_data=True),
            "traced": facts_by_role(self.traced.tensors),
            "values": self.doubtful_values(),
            "has_summed_gradient": self.eager.has_summed_gradient,
        }


def compare_bindings(
    case: Case, pipeline: Pipeline, screen: Screen, eager_runs: dict[int, Observation] | None
) -> list[dict[str, Any]]:
    """With `eager_runs`, which it uses and adds to, the answer may be brief."""
    bindings = range(len(case.make_inputs()))
    known = {} if eager_runs is None else eager_runs
    comparisons = [Comparison(case, i, pipeline, screen, known.get(i)) for i in bindings]
    known.update({x.binding: x.as_observed for x in comparisons})
    is_brief = eager_runs is not None and all(x.is_screened_out() for x in comparisons)
    insists = eager_runs is None and pipeline.has_values
    reports = [x.brief_report() if is_brief else x.report(insists) for x in comparisons]
    if pipeline.is_compiler and not any(x.has_compiled or x.traced.error for x in comparisons):
        reports = [{**x, "nothing_compiled": True} for x in reports]
    return reports


def compare_rejections(case: Case, pipeline: Pipeline, screen: Screen) -> list[dict[str, Any]]:
    """For a program that eager is expected to reject."""
    reports = []
    for binding in range(len(case.make_inputs())):
        comparison = Comparison(case, binding, pipeline, screen)
        reports.append(comparison.report())
        # A kernel that eager lacks is no rule that a compiler should enforce.
        if "invalid" in reports[-1] and reports[-1]["invalid"]["type"] != "NotImplementedError":
            reports[-1]["accepts"] = not comparison.run(Observation("pipeline"), pipeline).error
    return reports
