"""A few numbers in place of a tensor, between which distances are about the tensors' own."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from stridefuzz._local.measure import name_of
from stridefuzz._worker.running.tensors import is_strided

WIDTH = 4096  # A tensor with no more elements is kept whole.
ROWS_AT_ONCE = 256


@functools.lru_cache(maxsize=64)
def row_weights(rows: int) -> Tensor:
    """Near 1 or -1 but all different, so that no two wrong elements cancel."""
    draws = torch.rand(rows, generator=torch.Generator().manual_seed(0), device="cpu").double()
    return torch.where(draws < 0.5, -0.75 - draws, 0.25 + draws)


def as_numbers(x: Tensor) -> Tensor:
    x = x.detach()
    if not is_strided(x):
        x = x.dequantize() if x.is_quantized else x.to_dense()
    x = x.resolve_conj().resolve_neg()
    return (torch.view_as_real(x) if x.is_complex() else x).reshape(-1)


def special_codes(x: Tensor) -> Tensor:
    return x.nan_to_num(1, 2, 4).where(~x.isfinite(), 0)


@dataclass
class Sketch:
    shape: tuple[int, ...]
    dtype: str
    numbers: list[float]
    specials: list[float]  # The same of NaNs and infinities. Empty if there are none.

    @staticmethod
    def of(x: Tensor, dtype: torch.dtype | None = None) -> Sketch:
        """`dtype` is that of the tensor which `x` stands for."""
        with _disable_current_modes():
            flat = as_numbers(x)
            width = max(1, min(WIDTH, len(flat)))
            rows = -(-len(flat) // width)
            weights = row_weights(rows) if rows > 1 else torch.ones(1, device="cpu").double()
            sums = torch.zeros(2, width, dtype=torch.float64, device=x.device)
            for row in range(0, rows, ROWS_AT_ONCE):
                part = flat[row * width : (row + ROWS_AT_ONCE) * width].double()
                if len(part) % width:
                    part = torch.nn.functional.pad(part, (0, -len(part) % width))
                part, own = part.view(-1, width), weights[row : row + ROWS_AT_ONCE].to(x.device)
                folded = own @ part
                if not folded.isfinite().all():
                    sums[1] += own @ special_codes(part)
                    folded = own @ part.nan_to_num(0, 0, 0)
                sums[0] += folded
            specials = sums[1].tolist() if sums[1].any() else []
            return Sketch(tuple(x.shape), name_of(dtype or x.dtype), sums[0].tolist(), specials)

    @functools.cached_property
    def norm(self) -> float:
        return math.hypot(*self.numbers)

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def distance(self, other: Sketch) -> float:
        is_alike = self.shape == other.shape and len(self.specials) == len(other.specials)
        if not is_alike or math.dist(self.specials, other.specials) > 1e-6:
            return math.inf
        return math.dist(self.numbers, other.numbers)

    def zeros(self) -> Sketch:
        return Sketch(self.shape, self.dtype, [0.0] * len(self.numbers), [])

    def describe(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


def filled_in(results: dict[str, Any], beside: dict[str, Sketch]) -> dict[str, Sketch]:
    """No gradient and a gradient of zeros mean the same."""
    return {name: results.get(name) or x.zeros() for name, x in {**results, **beside}.items()}
