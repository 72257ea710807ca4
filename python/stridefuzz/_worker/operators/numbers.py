"""The inputs on which the generator tries its calls, with the very numbers of kernels/fill.h."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch import Tensor

WORD = (1 << 64) - 1
MIXERS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))  # Those of SplitMix64.
GOLDEN = 0x9E3779B97F4A7C15
PART = (1 << 21) - 1
PERIOD = 16381  # As in eager/evaluator.cpp.


def signed(word: int) -> int:
    return word - (word >> 63 << 64)


def shifted(bits: Tensor, places: int) -> Tensor:
    """As if they had no sign."""
    return (bits >> places) & (WORD >> places)


@functools.lru_cache(maxsize=256)
def numbers(seed: int, is_bell: bool) -> Tensor:
    """Close to a standard normal, or uniform in [0, 1). They are not to be written to."""
    start = seed + 1
    for places, factor in MIXERS:
        start = (start ^ start >> places) * factor & WORD
    bits = torch.arange(2 * PERIOD if is_bell else PERIOD) * signed(GOLDEN) + signed(start)
    for places, factor in MIXERS:
        bits = (bits ^ shifted(bits, places)) * signed(factor)
    if not is_bell:
        return shifted(bits, 11).double() * 2**-53
    parts = (bits & PART) + (bits >> 21 & PART) + (bits >> 42 & PART)
    return (parts.double() + 1.5) * 2**-20 - 3


def integers(seed: int, count: int, low: int, high: int) -> Tensor:
    return (numbers(seed, False)[:count] * (high - low) + low).floor().long()


def listed(items: list[str], dtype: torch.dtype) -> Tensor:
    """Each is spelled as C++ prints it."""
    values = (int(x) if x.lstrip("-").isdigit() else float(x) for x in items)
    singles = [torch.tensor(x, dtype=torch.float64 if type(x) is float else None) for x in values]
    return torch.stack([x.to(dtype) for x in singles])


def repeated(x: Tensor, count: int) -> Tensor:
    return x if len(x) == count else x.repeat(count // len(x) + 1)[:count].clone()


def storage_for(step: dict[str, Any], bound: dict[str, Any], dtype: torch.dtype) -> Tensor:
    seed, wanted, high = step["seed"], bound["storage"], bound["high"]
    count = min(wanted, PERIOD)
    if step["among"]:
        drawn = listed(step["among"], dtype).take(integers(seed, count, 0, len(step["among"])))
    elif dtype.is_complex:
        drawn = torch.view_as_complex(numbers(seed, True)[: 2 * count].view(count, 2))
    elif dtype.is_floating_point:
        drawn = numbers(seed, not step["positive"])[:count]
        drawn = drawn + 0.5 if step["positive"] else drawn
    elif step["distinct"]:
        stride = next(x for x in range(7, 8 + high) if math.gcd(x, high) == 1)
        drawn = (torch.arange(wanted) * stride + seed % high) % high
    else:
        drawn = integers(seed, count, bound["low"], high)
    return repeated(drawn.to(dtype, copy=True), wanted)


def make_input(
    step: dict[str, Any], bound: dict[str, Any], scope: dict[str, Any], device: str
) -> Tensor:
    dtype = getattr(torch, step["dtype"])
    if step["shares"]:
        storage = scope[step["shares"]]
    else:
        storage = storage_for(step, bound, getattr(torch, step["drawn_as"])).to(device, dtype)
    sizes, strides, offset = bound["geometry"]
    x = torch.empty(0, dtype=dtype, device=device)
    x.set_(storage.untyped_storage(), offset, sizes, strides)
    if step["values"]:
        x.copy_(repeated(listed(step["values"], dtype), x.numel()).view(sizes))
    torch._C._set_conj(x, step["conj"])
    torch._C._set_neg(x, step["neg"])
    return x.requires_grad_(step["requires_grad"])
