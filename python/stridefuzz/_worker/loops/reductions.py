"""What Inductor's operations along a loop mean. Each tensor has that loop as its last dimension."""

from __future__ import annotations

import functools
from typing import Sequence, Tuple

import torch
from torch import Tensor

from stridefuzz._worker.loops.scalars import NotEvaluated
from stridefuzz._worker.running.case import Function

Tensors = Tuple[Tensor, ...]


def total(x: Tensor) -> Tensor:
    return x.sum(-1, keepdim=True)


def extreme(find: Function, x: Tensor, places: Tensor | None = None) -> Tensors:
    """Its value and its place. Of equal ones, that is the least."""
    value = find(x, -1, keepdim=True)
    places = torch.arange(x.shape[-1]).expand_as(x) if places is None else places.long()
    is_it = (x == value) | (x != x)
    return value, places.where(is_it, torch.iinfo(torch.int64).max).amin(-1, keepdim=True)


def welford(mean: Tensor, squares: Tensor | int = 0, weight: Tensor | None = None) -> Tensors:
    weight = torch.ones_like(mean) if weight is None else weight
    whole = total(mean * weight) / total(weight)
    return whole, total(squares + weight * (mean - whole).square()), total(weight)


def online_softmax(x: Tensor, sums: Tensor | int = 1) -> Tensors:
    largest = x.amax(-1, keepdim=True)
    return largest, total(sums * (x - largest).exp().where(largest != -torch.inf, 1))


REDUCTIONS: dict[str, Function] = {
    "sum": total,
    "prod": lambda x: x.prod(-1, keepdim=True),
    "any": lambda x: x.bool().any(-1, keepdim=True),
    "max": lambda x: x.amax(-1, keepdim=True),
    "min": lambda x: x.amin(-1, keepdim=True),
    "fmax": lambda x: functools.reduce(torch.fmax, x.split(1, -1)),
    "xor_sum": lambda x: functools.reduce(torch.bitwise_xor, x.split(1, -1)),
    "argmax": lambda *x: extreme(torch.amax, *x)[1],
    "argmin": lambda *x: extreme(torch.amin, *x)[1],
    "argmax_value": lambda *x: extreme(torch.amax, *x)[0],
    "argmin_value": lambda *x: extreme(torch.amin, *x)[0],
    "argmax_with_value": functools.partial(extreme, torch.amax),
    "argmin_with_value": functools.partial(extreme, torch.amin),
    "welford_reduce": welford,
    "welford_combine": welford,
    "online_softmax_reduce": online_softmax,
}


def reduction(kind: str) -> Function:
    if kind not in REDUCTIONS:
        raise NotEvaluated(f"the reduction {kind}")
    return REDUCTIONS[kind]


def scan(combine: Function, values: Sequence[Tensor]) -> Sequence[Tensor]:
    """Each round doubles the number of elements that a place has taken in."""
    reach = 1
    while reach < values[0].shape[-1]:
        joined = combine([x[..., :-reach] for x in values], [x[..., reach:] for x in values])
        values = [torch.cat([x[..., :reach], y.to(x.dtype)], -1) for x, y in zip(values, joined)]
        reach *= 2
    return values


def sort(descending: bool, keys: Tensor, *others: Tensor) -> Tensors:
    order = keys.argsort(dim=-1, descending=descending, stable=True)
    return tuple(x.gather(-1, order) for x in (keys, *others))
