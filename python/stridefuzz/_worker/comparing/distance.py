"""Measures whether two tensors are further apart than a threshold that the oracle has sent."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Callable, Iterator

import torch
from torch import Tensor

from stridefuzz._worker.running.facts import numbers
from stridefuzz._worker.running.tensors import Snapshot

ELEMENTS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Threshold:
    """Threshold in oracle/compare/values.h describes each field. By default nothing passes."""

    negligible: float = 0
    per_term: float = 0
    most_negligible: float = 0
    rounding: float = 0
    of_small: float = 0
    of_eager_error: float = 0
    gross: float = 0
    luck: float = 0
    lucky_share: float = 0

    def after_sums_of(self, terms: int) -> Threshold:
        negligible = min(self.most_negligible, max(self.negligible, self.per_term * terms))
        return replace(self, negligible=negligible)


def distances(x: Tensor, y: Tensor) -> Tensor:
    """Two NaNs, or two equal infinities, are 0 apart."""
    return (x - y).abs().where((x != y) & ~(x.isnan() & y.isnan()), 0)


def in_pieces(*tensors: Tensor) -> Iterator[list[Tensor]]:
    """Their numbers, side by side. A model's gradient has too many to widen at once."""
    for pieces in zip(*(x.flatten().split(ELEMENTS_AT_ONCE) for x in tensors)):
        yield list(map(numbers, pieces))


def differ(
    left: Snapshot | None,
    right: Snapshot | None,
    threshold_for: Callable[[str], Threshold] = lambda dtype: Threshold(),
    exact: Snapshot | None = None,
) -> bool:
    """Whether both have values, of one shape, that are apart. `exact` is `left` in float64."""
    if not left or not right or left.values is None or right.values is None:
        return False
    a, b = left.values, right.values
    if a.shape != b.shape or a.dtype != b.dtype or torch.equal(a, b):
        return False
    if not (a.is_floating_point() or a.is_complex()):
        return True
    exact_values = exact.values if exact else None
    known = [x for x in [exact_values] if x is not None and x.shape == a.shape]
    return is_past(threshold_for(left.metadata["dtype"]), a, b, *known)


def is_past(threshold: Threshold, eager: Tensor, traced: Tensor, *exact: Tensor) -> bool:
    largest = usual = usual_error = 0.0
    count = eager.numel() * (1 + eager.is_complex())
    for x, *others in in_pieces(eager, *exact):
        size = x.nan_to_num(0, 0, 0).abs()
        largest, usual = max(largest, float(size.max())), usual + float(size.sum()) / count
        usual_error += sum(float((x - z).nan_to_num(0, 0, 0).abs().sum()) for z in others) / count
    small_ones, furthest_small, furthest_other = 0, 0.0, 0.0
    for x, y, *others in in_pieces(eager, traced, *exact):
        size = x.nan_to_num(0, 0, 0).abs()
        distance = distances(x, y)
        error = (x - others[0]).nan_to_num(0, 0, 0).abs() if others else size.new_zeros(())
        gross = threshold.gross * size.clamp(min=usual)
        own = max(threshold.negligible, threshold.rounding) * size
        own = own.maximum((threshold.of_eager_error * error).minimum(gross))
        of_largest = threshold.negligible * min(1, largest)
        of_usual = gross.clamp(max=threshold.of_eager_error * usual_error)
        if not (distance <= own.maximum(of_usual).clamp(min=of_largest)).all():
            return True
        is_lost = (distance > own) & (distance > threshold.of_small * size)
        is_lost &= threshold.of_eager_error * error < size
        is_lost &= (distance > of_usual) | (threshold.luck * count * error < usual_error)
        small_ones += int(is_lost.sum())
        furthest_small = max(furthest_small, float((distance * is_lost).max()))
        furthest_other = max(furthest_other, float((distance * ~is_lost).max()))
    return small_ones > threshold.lucky_share * count or furthest_small > furthest_other


def drift_between(first: Snapshot | None, again: Snapshot | None) -> dict[str, float] | None:
    """Drift in oracle/compare/observation.h. None if two eager runs gave the same."""
    if not first or first.values is None:
        return None
    total = {"distance": 0.0, "share": 1.0}
    if not again or again.values is None or again.values.shape != first.values.shape:
        return total
    if not differ(first, again):
        return None
    a, b = numbers(first.values), numbers(again.values)
    distance = float(distances(a, b).max())
    largest = float(a.nan_to_num(0, 0, 0).abs().max())
    if not math.isfinite(distance) or distance >= largest:
        return total
    return {"distance": distance, "share": distance / largest}
