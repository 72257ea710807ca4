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
from stridefuzz._worker.tensors import Snapshot
from stridefuzz.harness import with_inner_tensors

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
    least_noise: float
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


def numbers_at(site: Site, run: Observation) -> Tensor | None:
    snapshot = run.at(site)
    return numbers(snapshot.values) if snapshot and snapshot.values is not None else None


class Sample:
    """The telling elements of one tensor, in eager, in the pipeline, and in each reference."""

    def __init__(self, site: Site, eager: Observation, traced: Observation) -> None:
        ours, theirs = (cast(Tensor, numbers_at(site, run)) for run in (eager, traced))
        left, right = (cast(Tensor, cast(Snapshot, run.at(site)).values) for run in (eager, traced))
        if left.dtype == torch.int64:
            # A double has too few digits to tell large integers apart.
            is_lost = (left != right).flatten() & (ours == theirs)
            theirs = theirs.where(~is_lost, theirs.nextafter(2 * theirs))
        self.site, self.shape, self.places = site, ours.shape, telling_places(ours, theirs)
        self.values = {"eager": as_json(ours[self.places]), "traced": as_json(theirs[self.places])}
        self.references: list[list[float | str]] = []

    def add(self, reference: Observation) -> None:
        x = numbers_at(self.site, reference)
        fits = x is not None and x.shape == self.shape
        self.references.append(as_json(x[self.places]) if x is not None and fits else [])

    def described(self) -> Any:
        return as_place(self.site), {**self.values, "references": self.references}


def as_place(site: Site) -> dict[str, Any]:
    return {"role": site[0], "index": site[1]}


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
        self.has_compiled = graphs_compiled() > graphs or bool(self.traced.error)
        fill_absent_gradients(self.eager, self.traced)
        fill_absent_gradients(self.traced, self.eager)
        if self.eager.has_plain_control_flow and not self.has_equal_layouts(("input", "output")):
            self.take_results_of_real_control_flow()
        self.references = reference_runs(case, binding, screen.least_noise)

    def run(self, seen: Observation, pipeline: Pipeline, seed: int = 1) -> Observation:
        inputs = self.case.inputs(self.binding)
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
        samples = [Sample(site, self.eager, self.traced) for site in self.doubtful_sites]
        # One at a time, since each holds a model's gradients in float64.
        run = vars(self).pop("exact") if samples else None
        while run:
            if run.error:
                for sample in samples:
                    sample.references.clear()
                break
            fill_absent_gradients(run, self.eager)
            for sample in samples:
                sample.add(run)
            del run
            run = next(self.references, None)
        return [sample.described() for sample in samples]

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
        if self.case.harness:
            return self.case.harness.is_random
        inputs = self.case.inputs(self.binding)
        reseed(inputs)
        before = random_state(inputs)
        with contextlib.suppress(Exception):  # The rerun will show that too.
            self.case.program(*inputs)
        return before != random_state(inputs)

    def has_same_random_numbers(self) -> bool:
        """A case's dropout is compared. But only a compiler can be asked to draw as eager does."""
        if self.case.is_generated:
            return False
        draws_alike = self.eager.random_states == self.traced.random_states
        has_doubts = self.doubtful_sites or self.has_other_shapes()
        return not has_doubts or (self.pipeline.is_compiler and draws_alike)

    def strays(self) -> list[Any]:
        """How far the pipeline's results are from those that the watched command got."""
        if not self.case.results_seen or self.binding > 0 or self.traced.error:
            return []
        seen = with_inner_tensors(self.case.results_seen())
        drifts = map(drift_between, self.traced.tensors["output"], map(Snapshot.of, seen))
        return [(as_place(("output", i)), drift) for i, drift in enumerate(drifts) if drift]

    def drifts(self, reruns: int) -> tuple[list[Any], bool]:
        """What changes with other random numbers and memory, and whether eager then raises."""
        found: dict[Site, dict[str, float]] = {}
        raises = False
        for number, filler in zip(range(reruns), itertools.cycle(FILLERS)):
            seed = 1 if self.has_same_random_numbers() else 2 + number
            again = self.run(Observation("eager", filler=filler), Pipeline(), seed)
            fill_absent_gradients(again, self.eager)
            raises = raises or bool(again.error)
            for role, row in self.eager.tensors.items():
                for index, first in enumerate(row):
                    site = (role, index)
                    drift = drift_between(first, again.at(site))
                    if drift and (site not in found or drift["share"] > found[site]["share"]):
                        found[site] = drift
        return [(as_place(site), drift) for site, drift in found.items()], raises

    def reruns_needed(self, insists: bool) -> int:
        if self.doubtful_sites or self.has_other_shapes() or self.traced.error:
            may_be_luck = bool(self.doubtful_sites) and not self.has_same_random_numbers()
            is_random = may_be_luck and self.draws_random_numbers()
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
        reruns = self.reruns_needed(insists_on_rerun)
        values = self.doubtful_values()
        vars(self).pop("exact", None)
        drifts, rerun_raises = self.drifts(reruns)
        return {
            "strays": self.strays(),
            "drifts": drifts,
            "rerun_raises": rerun_raises,
            "races": self.races(),
            "error": self.traced.error,
            "survived": self.traced.survived,
            "eager": facts_by_role(self.eager.tensors, with_data=True),
            "traced": facts_by_role(self.traced.tensors),
            "values": values,
            "has_summed_gradient": self.eager.has_summed_gradient,
        }


def compare_bindings(
    case: Case, pipeline: Pipeline, screen: Screen, eager_runs: dict[int, Observation] | None
) -> list[dict[str, Any]]:
    """With `eager_runs`, which it uses and adds to, the answer may be brief."""
    bindings = range(len(case.make_inputs()))
    has_compiled = False
    if eager_runs is None:
        reports = []
        for binding in bindings:  # One at a time, since a model's observations are large.
            comparison = Comparison(case, binding, pipeline, screen)
            has_compiled = has_compiled or comparison.has_compiled
            reports.append(comparison.report(insists_on_rerun=pipeline.has_values))
            del comparison
    else:
        comparisons = [Comparison(case, i, pipeline, screen, eager_runs.get(i)) for i in bindings]
        eager_runs.update({x.binding: x.as_observed for x in comparisons})
        has_compiled = any(x.has_compiled for x in comparisons)
        is_brief = all(x.is_screened_out() for x in comparisons)
        reports = [x.brief_report() if is_brief else x.report() for x in comparisons]
    if pipeline.is_compiler and not has_compiled:
        reports = [{**x, "nothing_compiled": True} for x in reports]
    return [{**x, "unjudged": sorted(pipeline.unjudged)} for x in reports]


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
