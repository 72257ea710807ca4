"""Which values are worth sending: those past the least tolerance that oracle/compare/values.cpp gives."""

from __future__ import annotations

import torch

from stridefuzz._worker.facts import numbers
from stridefuzz._worker.tensors import Snapshot

SAFETY_FACTOR = 8  # kSafetyFactor there.


def differ(
    left: Snapshot | None,
    right: Snapshot | None,
    negligible: float = 0,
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
    relative = negligible and max(negligible, 2 * torch.finfo(a.dtype).eps)
    a, b = numbers(a), numbers(b)
    size = a.nan_to_num(0, 0, 0).abs()
    limit = (relative * size).clamp(min=negligible * min(1.0, float(size.max())))
    if exact and exact.values is not None and (c := numbers(exact.values)).shape == a.shape:
        error = (a - c).nan_to_num(0, 0, 0).abs()
        limit = limit.maximum(SAFETY_FACTOR * error.clamp(min=error.mean()))
    return not ((a == b) | ((a - b).abs() <= limit) | (a.isnan() & b.isnan())).all()
