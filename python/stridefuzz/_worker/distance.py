"""Measures whether two tensors are further apart than a threshold that the oracle has sent."""

from __future__ import annotations

import math
from typing import Dict, Iterator

import torch
from torch import Tensor

from stridefuzz._worker.facts import numbers
from stridefuzz._worker.tensors import Snapshot

Thresholds = Dict[str, Dict[str, float]]  # By dtype. Threshold in oracle/compare/values.h.
ZERO = {"relative": 0.0, "of_largest": 0.0, "of_eager_error": 0.0, "gross": 0.0}
ELEMENTS_AT_ONCE = 1 << 18


def in_pieces(*tensors: Tensor) -> Iterator[list[Tensor]]:
    """Their numbers, side by side. A model's gradient has too many to widen at once."""
    for pieces in zip(*(x.flatten().split(ELEMENTS_AT_ONCE) for x in tensors)):
        yield list(map(numbers, pieces))


def differ(
    left: Snapshot | None,
    right: Snapshot | None,
    thresholds: Thresholds | None = None,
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
    threshold = (thresholds or {}).get(left.metadata["dtype"], ZERO)
    exact_values = exact.values if exact else None
    rows = [a, b, *(x for x in [exact_values] if x is not None and x.shape == a.shape)]
    largest = usual = usual_error = 0.0
    count = a.numel() * (1 + a.is_complex())
    for x, *others in in_pieces(*rows[::2]):
        size = x.nan_to_num(0, 0, 0).abs()
        largest, usual = max(largest, float(size.max())), usual + float(size.sum()) / count
        usual_error += sum(float((x - y).nan_to_num(0, 0, 0).abs().sum()) for y in others) / count
    for x, y, *others in in_pieces(*rows):
        size = x.nan_to_num(0, 0, 0).abs()
        limit = (threshold["relative"] * size).clamp(min=threshold["of_largest"] * min(1, largest))
        for z in others:
            error = (x - z).nan_to_num(0, 0, 0).abs()
            excused = threshold["of_eager_error"] * error.clamp(min=usual_error)
            limit = limit.maximum(excused.minimum(threshold["gross"] * size.clamp(min=usual)))
        if not ((x == y) | ((x - y).abs() <= limit) | (x.isnan() & y.isnan())).all():
            return True
    return False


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
    distance = float((a - b).abs().where((a != b) & ~(a.isnan() & b.isnan()), 0).max())
    largest = float(a.nan_to_num(0, 0, 0).abs().max())
    if not math.isfinite(distance) or distance >= largest:
        return total
    return {"distance": distance, "share": distance / largest}
