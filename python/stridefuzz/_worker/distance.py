"""Measures whether two tensors are further apart than a threshold that the oracle has sent."""

from __future__ import annotations

from typing import Dict

import torch

from stridefuzz._worker.facts import numbers
from stridefuzz._worker.tensors import Snapshot

Thresholds = Dict[str, Dict[str, float]]  # By dtype. Threshold in oracle/compare/values.h.
ZERO = {"relative": 0.0, "of_largest": 0.0, "of_eager_error": 0.0}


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
        limit = limit.maximum(threshold["of_eager_error"] * error.clamp(min=error.mean()))
    return not ((a == b) | ((a - b).abs() <= limit) | (a.isnan() & b.isnan())).all()
