"""Where an operator changes its course at a point, as ReLU does, rounding decides for what is near.

In a model some element always is, and the gradients behind it move far more than rounding would
move them. Small noise turns other elements than a compiler does, so this turns all that either may.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
# By the operand that decides.
KINKS = {
    **dict.fromkeys([aten.relu, aten.relu_, aten.max_pool2d_with_indices], 0),
    **dict.fromkeys([aten.hardtanh_backward, aten.leaky_relu_backward], 1),
    **dict.fromkeys([aten.hardswish_backward, aten.hardsigmoid_backward], 1),
}
# It only selects, by the zeros of ReLU's result. With noise on those, any gradient would pass.
RELU_BACKWARD = aten.threshold_backward.default
REACH = 4  # Times the greatest error in the tensor. With less, ResNet-18 gets false findings.
GROSS = 0.25


def moved_by_errors(twin: Tensor, errors: Tensor, sign: int, random: torch.Generator) -> Tensor:
    reach = errors.abs().nan_to_num(0, 0, 0).max()
    directions = torch.randint(2, twin.shape, generator=random, dtype=torch.int8) * 2 - 1
    return twin + directions.to(twin.device) * (sign * REACH * reach)


def with_turns(values: list[Any], turned: list[Any]) -> list[Any]:
    """Only the elements that have taken another course."""

    def take(value: Tensor, other: Tensor) -> Tensor:
        is_float = value.is_floating_point()
        return value.where((other - value).abs() <= GROSS * is_float * value.abs(), other)

    return list(map(take, values, turned))
