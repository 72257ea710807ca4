"""Random operators whose numbers depend only on the result's shape.

Eager and a compiler draw in other ways and orders. With these they get the same masks and noise.
"""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor

aten = torch.ops.aten


def drawn(way: str, like: Tensor) -> Tensor:
    random = torch.Generator().manual_seed(0)
    numbers = getattr(torch, way)(like.shape, generator=random, dtype=torch.float32, device="cpu")
    return numbers.to(like.device, torch.float64)  # type: ignore[no-any-return]


def dropout(real: Tensor, input: Tensor, p: float, train: bool | None) -> list[Tensor]:
    p = 0 if train is False else p
    mask = drawn("rand", real) >= p
    return [input * mask * (1 / (1 - p) if p < 1 else 0), mask]


def mask(real: Tensor, self: Tensor, p: Any = 0.5, **_: Any) -> list[Tensor]:
    """Eager's dropout is made of this, so it keeps the elements that `dropout` keeps."""
    return [(drawn("rand", real) >= 1 - p).double()]


def uniform(real: Tensor, **given: Any) -> list[Tensor]:
    low, high = given.get("from", 0), given.get("to", 1)
    return [low + (high - low) * drawn("rand", real)]


def normal(real: Tensor, mean: Any = 0, std: Any = 1, **_: Any) -> list[Tensor]:
    return [mean + std * drawn("randn", real)]


def inductors(real: Tensor, mode: str, **_: Any) -> list[Tensor]:
    return [drawn(mode, real)]


# Each gets the operator's first result, and its arguments by name.
DRAWS: dict[str, Callable[..., list[Tensor]]] = {
    **dict.fromkeys(["aten.native_dropout.default", "aten.dropout.default"], dropout),
    **dict.fromkeys(["aten.bernoulli_.float", "aten.bernoulli.p"], mask),
    **dict.fromkeys(["aten.rand.default", "aten.rand_like.default"], uniform),
    **dict.fromkeys(["aten.uniform.default", "aten.uniform_.default"], uniform),
    **dict.fromkeys(["aten.randn.default", "aten.randn_like.default"], normal),
    **dict.fromkeys(["aten.normal_functional.default", "aten.normal_.default"], normal),
    "prims.normal.default": normal,
    "prims.inductor_random.default": inductors,
}
# Nothing but the operators above reads their results.
SEEDS = {"prims.inductor_seed.default", "prims.inductor_seeds.default"}
