"""How far a tensor is from the exact one, beyond its own last rounding."""

from __future__ import annotations

import math
from typing import Iterator

import torch
from torch import Tensor

from stridefuzz._local.measure import HUGE, share
from stridefuzz._local.sketch import as_numbers
from stridefuzz._worker.reference.shadows import FLOATS, PARTS

AT_ONCE = 1 << 18  # Elements. A large tensor's temporaries would be many times its size.
SAMPLE = 4096
EXPONENT_BITS = 0x7FF << 52
ABOVE_USUAL = 1e3  # A mask of -1e38 is not to hide the errors beside it.
CANCELS = 0.1  # A sum that is less than this part of its terms is measured against that part.


def usual_size(x: Tensor) -> float:
    sample = x[:: max(1, len(x) // SAMPLE) | 1].abs()
    sample = sample[sample.isfinite() & (sample > 0)]
    return float(sample.quantile(0.25)) if len(sample) else 0


class Yardstick:
    def __init__(
        self, exact: Tensor, dtype: torch.dtype, terms: float, has_unwritten: bool
    ) -> None:
        """`terms` is the length of what the tensor is a sum of, if it is one."""
        self.dtype, self.exact = PARTS.get(dtype, dtype), as_numbers(exact)
        self.has_unwritten = has_unwritten
        if self.dtype in FLOATS:
            self.largest = ABOVE_USUAL * max(usual_size(self.exact), 1)
            self.norm = math.hypot(*(float(x.norm()) for _, x, _ in self.parts()))
            self.norm = max(self.norm, CANCELS * terms if math.isfinite(terms) else 0)

    def parts(self) -> Iterator[tuple[Tensor, Tensor, Tensor | float]]:
        """Each as it is, as it counts, and the weights that make the one the other."""
        for exact in self.exact.double().split(AT_ONCE):
            if not len(exact) or exact.abs().max() <= self.largest:
                yield exact, exact, 1
                continue
            finite = exact.nan_to_num(0, 0, 0)
            weights = torch.where(finite.abs() > self.largest, finite.abs().reciprocal(), 1)
            yield exact, finite * weights, weights

    def of(self, x: Tensor) -> tuple[float, float]:
        """The distance, and the part of it that scales all elements alike."""
        x = as_numbers(x)
        if x.shape != self.exact.shape:
            return HUGE, 0
        if self.dtype not in FLOATS:
            return share(int((x.to(self.dtype) != self.exact.to(self.dtype)).sum()), len(x)), 0
        limits, squares, along = torch.finfo(self.dtype), 0.0, 0.0
        for own, (exact, counted, weights) in zip(x.split(AT_ONCE), self.parts()):
            own = own.to(self.dtype)
            powers = (exact.view(torch.int64) & EXPONENT_BITS).view(torch.float64)
            slack = powers.clamp_min_(limits.tiny).mul_(limits.eps / 2)
            excess = own - exact
            if not excess.sum().isfinite():
                is_open = exact.isnan() & (own.isnan() | self.has_unwritten)
                excess[(own == exact.to(self.dtype)) | is_open] = 0
                slack.nan_to_num_(0, 0, 0)
            excess = excess.sub_(excess.clamp(-slack, slack)).mul_(weights)
            squares += float(excess @ excess)
            along += float(excess @ counted)
        error = share(math.sqrt(squares), self.norm)
        return error, 0 if error == HUGE else share(abs(along), self.norm**2)
