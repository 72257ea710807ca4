"""Where an operator changes its course at a point, as ReLU does, rounding decides for what is near.

In a model some element always is, and the gradients behind it move far more than rounding would
move them. Small noise turns other elements than a compiler does, so this turns all that either may.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.operators.operator_facts import by_name, traits_of
from stridefuzz._worker.reference.shadows import FLOATS, can_shadow, epsilon_of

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
# Their results jump at some value of the first operand.
EQUALITIES = {aten.eq, aten.ne}
ROUNDINGS = {aten.floor, aten.ceil, aten.trunc, aten.round, aten.floor_divide}
STEPS = {aten.gt, aten.ge, aten.lt, aten.le, aten._to_copy, *ROUNDINGS}
TIE = 16  # Rounding errors in float32. A bicubic interpolation of a constant is about so far off.
# Their last result is the index of the greatest element, once the operand is multiplied by this.
CHOICES = {aten.argmax.default: 1, aten.max.dim: 1, aten.argmin.default: -1, aten.min.dim: -1}


def moved_by_errors(twin: Tensor, errors: Tensor, sign: int, random: torch.Generator) -> Tensor:
    reach = errors.abs().nan_to_num(0, 0, 0).max()
    directions = torch.randint(2, twin.shape, generator=random, dtype=torch.int8) * 2 - 1
    return twin + directions.to(twin.device) * (sign * REACH * reach)


def residues_cleared(twin: Tensor, x: Tensor) -> Tensor:
    """With zeros for the elements that are mostly rounding. The twin itself, if none is."""
    if not x.is_floating_point():
        return twin
    is_residue = (x != 0) & (2 * (twin - x).abs() > x.abs()) & twin.isfinite()
    return twin.masked_fill(is_residue, 0) if is_residue.any() else twin


def has_turned(op: Any, real: list[Any], noisy: list[Any]) -> bool:
    """Whether noise has changed a result that moves only in whole steps, at no known kink."""
    return op.overloadpacket not in KINKS and any(
        can_shadow(x)
        and can_shadow(y)
        and (x.dtype not in FLOATS or op.overloadpacket in ROUNDINGS)
        and not x.equal(y.to(x.dtype))
        for x, y in zip(real, noisy)
    )


def with_turns(values: list[Any], turned: list[Any]) -> list[Any]:
    """Only the elements that have taken another course."""

    def take(value: Tensor, other: Tensor) -> Tensor:
        is_float = value.is_floating_point()
        return value.where((other - value).abs() <= GROSS * is_float * value.abs(), other)

    return list(map(take, values, turned))


def rounding_of(x: Tensor) -> Tensor:
    own = epsilon_of(x.dtype)
    return x.abs().nan_to_num(0, 0, 0) * max(2 * own, TIE * min(own, epsilon_of(torch.float32)))


def with_ties_falling_alike(
    op: Any, args: Any, kwargs: dict[str, Any], values: list[Any], sign: int
) -> list[Any]:
    """Noise scatters ties to both sides, while another formula may put all of them on one."""
    if op.overloadpacket not in STEPS | EQUALITIES or "writes" in traits_of(op):
        return values
    x, *others = args
    is_cast_to_float = op.overloadpacket is aten._to_copy and values[0].is_floating_point()
    if not isinstance(x, Tensor) or not x.is_floating_point() or is_cast_to_float:
        return values
    if values[0].is_complex() or any(torch.as_tensor(y).is_complex() for y in others):
        return values
    reach = rounding_of(x)
    step = aten.lt if op.overloadpacket in EQUALITIES else op
    before, after = (step(x + way * reach, *others, **kwargs) for way in (-sign, sign))
    is_tied = (before != after) & (after == after)
    return [values[0].where(~is_tied, after.to(values[0].dtype))]


class Picker:
    """Of the elements that are nearly the greatest, or the least, it takes the one of this rank."""

    def __init__(self, rank: int) -> None:
        self.rank, self.most_candidates = rank, 0

    def picked(self, op: Any, args: Any, kwargs: Any, twin: Tensor, values: list[Any]) -> list[Any]:
        given = by_name(op, args, kwargs)
        x, dim = given["self"], given.get("dim")
        if not x.is_floating_point() or x.numel() < 2:
            return values
        keys, errors = twin * CHOICES[op], (twin - x).abs().nan_to_num(0, 0, 0) + rounding_of(x)
        if dim is None:
            keys, errors, dim = keys.flatten(), errors.flatten(), 0
        best, place = keys.max(dim, keepdim=True)
        is_near = keys >= best - errors - errors.gather(dim, place)
        counts = is_near.sum(dim, keepdim=True)
        self.most_candidates = max(self.most_candidates, int(counts.max()))
        is_reached = is_near.cumsum(dim) > self.rank % counts.clamp(min=1)
        indices = is_reached.byte().argmax(dim, keepdim=True).where(counts > 1, place)
        return [*values[:-1], indices.reshape(values[-1].shape)]
