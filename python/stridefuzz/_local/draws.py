"""Random operators whose numbers depend only on the result's layout.

Eager and a compiler draw in other ways and orders. With these they get the same masks and noise.
"""

from __future__ import annotations

import enum
from typing import Any, Callable

import torch
from torch import Tensor

aten = torch.ops.aten


# It gets "rand" or "randn".
Draw = Callable[[str], Tensor]
LIKE_NUMBER = 0.875  # A dropout keeps its element, and a normal draw is not zero.


class Placing(enum.Enum):
    """Which element gets which number. Inductor's operators and releases differ in that."""

    BY_MEMORY = enum.auto()
    BY_INDEX = enum.auto()
    ALL_ALIKE = enum.auto()


def drawn(like: Tensor, placing: Placing, way: str) -> Tensor:
    random = torch.Generator().manual_seed(0)
    numbers = getattr(torch, way)(like.shape, generator=random, dtype=torch.float32, device="cpu")
    if placing is Placing.BY_MEMORY:
        numbers = numbers.as_strided(like.shape, torch.empty_like(like, device="meta").stride())
    if placing is Placing.ALL_ALIKE:
        numbers.fill_(LIKE_NUMBER)
    return numbers.to(like.device, torch.float64)  # type: ignore[no-any-return]


def dropout(draw: Draw, input: Tensor, p: float, train: bool | None) -> list[Tensor]:
    p = 0 if train is False else p
    mask = draw("rand") >= p
    return [input * mask * (1 / (1 - p) if p < 1 else 0), mask]


def mask(draw: Draw, self: Tensor, p: Any = 0.5, **_: Any) -> list[Tensor]:
    """Eager's dropout is made of this, so it keeps the elements that `dropout` keeps."""
    return [(draw("rand") >= 1 - p).double()]


def uniform(draw: Draw, **given: Any) -> list[Tensor]:
    low, high = given.get("from", 0), given.get("to", 1)
    return [low + (high - low) * draw("rand")]


def normal(draw: Draw, mean: Any = 0, std: Any = 1, **_: Any) -> list[Tensor]:
    return [mean + std * draw("randn")]


def inductors(draw: Draw, mode: str, **_: Any) -> list[Tensor]:
    return [draw(mode)]


# Each gets numbers of the shape of the operator's first result, and its arguments by name.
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
