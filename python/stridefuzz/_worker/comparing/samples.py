"""The elements of a tensor that the oracle is sent. Values in oracle/compare/observation.h."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, cast

import torch
from torch import Tensor

from stridefuzz._worker.comparing.distance import Threshold, distances
from stridefuzz._worker.reference.shadows import Arithmetic
from stridefuzz._worker.running.facts import numbers
from stridefuzz._worker.running.observe import Observation, Site
from stridefuzz._worker.running.tensors import Snapshot

MOST_ELEMENTS_SENT = 4096


def as_json(values: Tensor) -> list[float | str]:
    return [x if math.isfinite(x) else str(x) for x in values.tolist()]


def as_place(site: Site) -> dict[str, Any]:
    return {"role": site[0], "index": site[1]}


def telling_places(eager: Tensor, traced: Tensor) -> Tensor:
    """Of a large tensor: the elements that are furthest off, and a sample of all."""
    everywhere = torch.arange(eager.numel())
    if eager.numel() <= MOST_ELEMENTS_SENT:
        return everywhere
    distance = distances(traced, eager).nan_to_num(math.inf, math.inf)
    # An overflow that means nothing is not to crowd out a wrong number.
    of_numbers = distance.where(eager.isfinite(), 0)
    relative = of_numbers / (eager.abs().nan_to_num() + eager.nan_to_num(0, 0, 0).abs().mean())
    of_own_size = (of_numbers / eager.abs()).nan_to_num(0, 0).clamp(max=1)
    few = MOST_ELEMENTS_SENT // 16
    sample = everywhere[:: 2 * eager.numel() // MOST_ELEMENTS_SENT | 1]
    worst = [distance.topk(few), relative.topk(few), of_own_size.topk(few // 4)]
    return torch.cat([*(x.indices for x in worst), sample])


def numbers_at(site: Site, run: Observation) -> Tensor | None:
    snapshot = run.at(site)
    return numbers(snapshot.values) if snapshot and snapshot.values is not None else None


def largest_of(role: str, run: Observation) -> float:
    all_values = (x.values for x in run.tensors[role] if x and x.values is not None)
    floats = (x for x in all_values if x.numel() and x.is_floating_point())
    return max((float(x.nan_to_num(0, 0, 0).abs().max()) for x in floats), default=0.0)


class Sample:
    """The telling elements of one tensor, in eager, in the pipeline, and in each reference."""

    def __init__(
        self, site: Site, eager: Observation, traced: Observation, threshold: Threshold
    ) -> None:
        ours, theirs = (cast(Tensor, numbers_at(site, run)) for run in (eager, traced))
        left, right = (cast(Tensor, cast(Snapshot, run.at(site)).values) for run in (eager, traced))
        if left.dtype == torch.int64:
            # A double has too few digits to tell large integers apart.
            is_lost = (left != right).flatten() & (ours == theirs)
            theirs = theirs.where(~is_lost, theirs.nextafter(2 * theirs))
        self.site, self.shape, self.places = site, ours.shape, telling_places(ours, theirs)
        self.eager, self.traced = ours[self.places], theirs[self.places]
        self.is_float = left.is_floating_point() or left.is_complex()
        self.references: list[Tensor] = []  # The first is of the exact run.
        self.arithmetic = Arithmetic()
        self.largest_beside = 0.0
        self.far, self.gross = threshold.of_eager_error, threshold.gross
        self.is_turned = torch.zeros_like(self.eager, dtype=torch.bool)

    def elements_in(self, reference: Observation) -> Tensor:
        """None at all, if noise has changed the tensor's sizes."""
        x = numbers_at(self.site, reference)
        return x[self.places] if x is not None and x.shape == self.shape else self.eager[:0]

    def add(self, reference: Observation) -> None:
        self.references.append(self.elements_in(reference))
        if snapshot := reference.at(self.site):
            self.arithmetic |= snapshot.metadata.get("arithmetic", Arithmetic())

    def beyond_references(self) -> Tensor:
        """Where the pipeline is far further from eager than any reference has strayed."""
        if any(x.shape != self.eager.shape for x in self.references):
            return torch.zeros_like(self.eager, dtype=torch.bool)
        strays = [distances(x, self.references[0]) for x in (self.eager, *self.references)]
        return distances(self.traced, self.eager) > self.far * torch.stack(strays).amax(0)

    def unexplained(self) -> Tensor:
        """Only gross differences are worth further runs."""
        sizes = self.eager.abs().nan_to_num(0, 0, 0)
        gross = self.gross * sizes.clamp(min=sizes.mean()) * self.is_float
        is_gross = distances(self.traced, self.eager) > gross
        return self.beyond_references() & is_gross & ~self.is_turned

    def note_turns(self, reference: Observation) -> None:
        """A further run explains only the elements at which it has the pipeline's answer."""
        x = self.elements_in(reference)
        if x.shape == self.eager.shape:
            is_near = self.far * distances(x, self.traced) < distances(self.eager, self.traced)
            self.is_turned |= is_near & self.beyond_references()

    def give_up_on_the_rest(self) -> None:
        self.is_turned |= self.unexplained()

    def described(self) -> Any:
        return as_place(self.site), {
            "eager": as_json(self.eager),
            "traced": as_json(self.traced),
            "references": list(map(as_json, self.references)),
            "elements": self.shape.numel(),
            "arithmetic": dataclasses.asdict(self.arithmetic),
            "largest_beside": self.largest_beside,
            "turned": self.is_turned.nonzero().flatten().tolist(),
        }
