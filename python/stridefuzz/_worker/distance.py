"""Measures whether two tensors are further apart than a threshold that the oracle has sent."""

from __future__ import annotations

import math
from typing import Dict

import torch

from stridefuzz._worker.facts import numbers
from stridefuzz._worker.tensors import Snapshot

Thresholds = Dict[str, Dict[str, float]]  # By dtype. Threshold in oracle/compare/values.h.
ZERO = {"relative": 0.0, "of_largest": 0.0, "of_eager_error": 0.0, "gross": 0.0}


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
    a, b = numbers(a), numbers(b)
    size = a.nan_to_num(0, 0, 0).abs()
    floor = threshold["of_largest"] * min(1.0, float(size.max()))
    limit = (threshold["relative"] * size).clamp(min=floor)
    if exact and exact.values is not None and (c := numbers(exact.values)).shape == a.shape:
        error = (a - c).nan_to_num(0, 0, 0).abs()
        excused = threshold["of_eager_error"] * error.clamp(min=error.mean())
        limit = limit.maximum(excused.minimum(threshold["gross"] * size.clamp(min=size.mean())))
    return not ((a == b) | ((a - b).abs() <= limit) | (a.isnan() & b.isnan())).all()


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
