"""Lays eager's observations beside a pipeline's, for the oracle to judge."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from typing import Any, Iterator, Sequence

from stridefuzz._worker.comparing.distance import Threshold, differ, drift_between
from stridefuzz._worker.comparing.races import RaceRecorder
from stridefuzz._worker.comparing.samples import Sample, as_place, largest_of
from stridefuzz._worker.comparing.ties import Ties
from stridefuzz._worker.reference.runs import (
    reference_runs,
    runs_through_ties,
    runs_with_other_noise,
)
from stridefuzz._worker.running.case import Case
from stridefuzz._worker.running.facts import facts_by_role, layout_differences
from stridefuzz._worker.running.gpu import random_state
from stridefuzz._worker.running.observe import (
    Observation,
    Site,
    observe,
    observe_under,
    reseed,
)
from stridefuzz._worker.running.pipeline import Pipeline, graphs_compiled
from stridefuzz._worker.running.state import unrecorded_state, zeros_like
from stridefuzz._worker.running.tensors import Snapshot
from stridefuzz.harness import with_inner_tensors

# For each further eager run, the byte that fills uninitialised memory: as floats, a positive
# number, a NaN and a negative number.
FILLERS = [0x41, 0xFF, 0xC1]
RERUNS_IF_RANDOM = 12  # A few random bits can come out the same several times.
OTHER_ORDERS = 3  # Of tied keys. A topk takes only some of them, and one order may hide that.


@dataclasses.dataclass(frozen=True)
class Screen:
    """What the oracle need not be sent. Screen in oracle/compare/mismatch.h."""

    thresholds: dict[str, dict[str, float]]
    compared_fields: list[str]
    least_noise: float
    may_flush_denormals: bool
    runs_our_own: bool = True  # False once a run in float64, or for races, has killed a worker.


def keep_greater(
    drifts: dict[Site, dict[str, Any]], site: Site, drift: dict[str, Any] | None
) -> None:
    if drift and (site not in drifts or drift["share"] > drifts[site]["share"]):
        drifts[site] = drift


class Comparison:
    """Eager's run and a pipeline's, under one binding."""

    def __init__(
        self,
        case: Case,
        binding: int,
        pipeline: Pipeline,
        screen: Screen,
        eager: Observation | None = None,
        exposes_nodes: bool = True,
    ) -> None:
        """Eager's run is quicker if it need not expose its nodes, but makes no full report."""
        self.case, self.binding, self.pipeline, self.screen = case, binding, pipeline, screen
        self.as_observed = eager or self.run_eager(exposes_nodes)
        self.eager = self.as_observed.copy()
        self.traced = Observation("pipeline", eagers_structure=self.eager.structure)
        graphs = graphs_compiled()
        if not self.eager.error:
            self.run(self.traced, pipeline)
        self.has_compiled = graphs_compiled() > graphs or bool(self.traced.error)
        self.fill_absent(self.eager, self.traced)
        self.fill_absent(self.traced, self.eager)
        if self.eager.has_plain_control_flow and not self.has_equal_layouts(("input", "output")):
            self.take_results_of_real_control_flow()
        self.references = reference_runs(
            case, binding, screen.least_noise, screen.may_flush_denormals
        )
        self.tie_drifts: dict[Site, dict[str, Any]] = {}
        self.settled: set[Site] = set()  # Their values are of no more interest.
        self.other_structures: set[str | None] = set()  # Of eager's further runs.
        self.terms = max((x.numel() for x in case.parameters), default=1)

    def fill_absent(self, run: Observation, other: Observation) -> None:
        """Puts what None stands for in its place, wherever the other run has a tensor."""
        for role in ("gradient", "state"):
            ours, theirs = run.tensors.get(role, []), other.tensors.get(role, [])
            for index, (our, their) in enumerate(zip(ours, theirs)):
                if our or not their:
                    continue
                harness = self.case.harness if role == "state" else None
                ours[index] = (
                    unrecorded_state(harness, index, their) if harness else zeros_like(their)
                )

    def run(self, seen: Observation, pipeline: Pipeline, seed: int = 1) -> Observation:
        inputs = self.case.inputs(self.binding)
        reseed(inputs, seed)
        return observe(seen, pipeline, self.case, inputs)

    def run_eager(self, exposes_nodes: bool) -> Observation:
        eager = self.run(Observation("eager"), Pipeline(exposes_nodes=exposes_nodes))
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
        self.fill_absent(exact, self.eager)
        return exact

    def threshold_for(self, dtype: str) -> Threshold:
        return Threshold(**self.screen.thresholds.get(dtype, {})).after_sums_of(self.terms)

    def differs_at(self, site: Site, exact: Observation | None = None) -> bool:
        ours, theirs = self.eager.at(site), self.traced.at(site)
        return differ(ours, theirs, self.threshold_for, exact.at(site) if exact else None)

    def has_other_structure(self) -> bool:
        return self.traced.structure not in (None, self.eager.structure)

    @functools.cached_property
    def differing_sites(self) -> list[Site]:
        return [
            (role, index)
            for role, row in self.traced.tensors.items()
            for index in range(min(len(row), len(self.eager.tensors[role])))
            if (role, index) not in self.settled and self.differs_at((role, index))
        ]

    @functools.cached_property
    def doubtful_sites(self) -> list[Site]:
        """Where the values are past the threshold, also given eager's own error."""
        sites = self.differing_sites
        sites = [x for x in sites if self.exact.error or self.differs_at(x, self.exact)]
        return self.beyond_ties(sites) if sites and self.screen.runs_our_own else sites

    def beyond_ties(self, sites: list[Site]) -> list[Site]:
        """Indices are judged by the keys that they select. What else the order moves is noted."""
        ties = Ties()
        usual = observe_under(ties, self.case, self.binding)
        if usual.error or not ties.has_open_order:
            return sites

        def put_in_eagers_order(run: Observation) -> None:
            for role, index in sites:
                own = run.at((role, index))
                values = ties.in_eagers_order(usual.at((role, index)), own)
                if own and values is not None:
                    run.tensors[role][index] = dataclasses.replace(own, values=values)

        put_in_eagers_order(self.traced)
        sites = [x for x in sites if self.differs_at(x)]
        for seed in range(1, 1 + OTHER_ORDERS * bool(sites)):
            other = observe_under(Ties(seed), self.case, self.binding)
            put_in_eagers_order(other)
            for site in [] if other.error else sites:
                drift = drift_between(usual.at(site), other.at(site))
                keep_greater(self.tie_drifts, site, drift and {**drift, "is_of_tie": True})
        return sites

    def doubtful_values(self) -> list[Any]:
        # An integer has no threshold, and what a sample asks of one is alike for all floats.
        threshold = self.threshold_for("float32")
        samples = [Sample(site, self.eager, self.traced, threshold) for site in self.doubtful_sites]
        # One at a time, since each holds a model's gradients in float64.
        run = vars(self).pop("exact") if samples else None
        has_turned = False
        while run:
            has_turned = not run.error and (has_turned or run.has_turned)
            if run.error:
                largest = {role: largest_of(role, self.eager) for role in self.eager.tensors}
                for sample in samples:
                    sample.references.clear()
                    sample.largest_beside = largest[sample.site[0]]
                break
            self.fill_absent(run, self.eager)
            for sample in samples:
                sample.add(run)
            del run
            run = next(self.references, None)
        if has_turned:
            self.try_other_turns(samples)
        return [sample.described() for sample in samples]

    def try_other_turns(self, samples: list[Sample]) -> None:
        """An element that depends on several near ties may have been lucky in the first runs."""

        def explain_by(runs: Iterator[Observation]) -> None:
            while any(x.unexplained().any() for x in samples) and (run := next(runs, None)):
                self.fill_absent(run, self.eager)
                for sample in [] if run.error else samples:
                    sample.note_turns(run)

        explain_by(runs_through_ties(self.case, self.binding, self.screen.least_noise))
        counts = [int(x.unexplained().sum()) for x in samples]
        explain_by(runs_with_other_noise(self.case, self.binding, self.screen.least_noise))
        for sample, before in zip(samples, counts):
            # Among many ties, some fall in a way that is too rare for any number of runs.
            if 0 < 4 * sample.unexplained().sum() < before:
                sample.give_up_on_the_rest()

    def layout_differences(self) -> set[tuple[str, int, str]]:
        ours, theirs = facts_by_role(self.eager.tensors), facts_by_role(self.traced.tensors)
        return layout_differences(ours, theirs, self.screen.compared_fields)

    def has_equal_layouts(self, roles: Sequence[str] = ()) -> bool:
        """In these roles, or else in all."""
        return not (self.traced.error or self.traced.survived) and not any(
            role in roles or not roles for role, _, _ in self.layout_differences()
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
        found: dict[Site, dict[str, Any]] = {}
        raises = False
        for number, filler in zip(range(reruns), itertools.cycle(FILLERS)):
            seed = 1 if self.has_same_random_numbers() else 2 + number
            again = self.run(Observation("eager", filler=filler), Pipeline(), seed)
            self.fill_absent(again, self.eager)
            raises = raises or bool(again.error)
            for role, row in self.eager.tensors.items():
                for index, first in enumerate(row):
                    site = (role, index)
                    keep_greater(found, site, drift_between(first, again.at(site)))
            self.other_structures.add(again.structure)
        for site, drift in self.tie_drifts.items():
            keep_greater(found, site, drift)
        return [(as_place(site), drift) for site, drift in found.items()], raises

    def reruns_needed(self, insists: bool) -> int:
        if self.doubtful_sites or self.has_other_shapes() or self.traced.error:
            may_be_luck = bool(self.doubtful_sites) and not self.has_same_random_numbers()
            is_random = may_be_luck and self.draws_random_numbers()
            return RERUNS_IF_RANDOM if is_random else len(FILLERS)
        return int(insists)

    def structures(self) -> dict[str, Any] | None:
        """Structures in oracle/compare/observation.h. A text may spell out a rounded number."""
        if not self.has_other_structure():
            return None
        if self.screen.runs_our_own:
            runs = reference_runs(self.case, self.binding, self.screen.least_noise, False)
            self.other_structures.update(run.structure for run in runs)
        is_steady = self.other_structures <= {None, self.eager.structure}
        both = {"eager": self.eager.structure, "traced": self.traced.structure}
        return {**both, "is_steady": is_steady}

    def has_other_shapes(self) -> bool:
        return self.has_other_structure() or any(
            ours.values.shape != theirs.values.shape
            for role, row in self.traced.tensors.items()
            for ours, theirs in zip(self.eager.tensors[role], row)
            if ours and theirs and ours.values is not None and theirs.values is not None
        )

    def races(self) -> list[dict[str, Any]]:
        if not self.doubtful_sites or not self.screen.runs_our_own:
            return []
        recorder = RaceRecorder()
        seen = observe_under(recorder, self.case, self.binding)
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
            "structures": self.structures(),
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
    case: Case,
    pipeline: Pipeline,
    screen: Screen,
    eager_runs: dict[int, Observation] | None,
    has_compiled: bool = False,
) -> list[dict[str, Any]]:
    """With `eager_runs`, which it uses and adds to, the answer may be brief."""
    bindings = range(len(case.make_inputs()))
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
        has_compiled = has_compiled or any(x.has_compiled for x in comparisons)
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
