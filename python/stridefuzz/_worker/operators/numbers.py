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
ELEMENTS_KEPT = 1 << 14


def signed(word: int) -> int:
    return word - (word >> 63 << 64)


def shifted(bits: Tensor, places: int) -> Tensor:
    """As if they had no sign."""
    return (bits >> places) & (WORD >> places)


def fresh_numbers(seed: int, count: int, is_bell: bool) -> Tensor:
    start = seed + 1
    for places, factor in MIXERS:
        start = (start ^ start >> places) * factor & WORD
    bits = torch.arange(count, device="cpu") * signed(GOLDEN) + signed(start)
    for places, factor in MIXERS:
        bits = (bits ^ shifted(bits, places)) * signed(factor)
    if not is_bell:
        return shifted(bits, 11).double() * 2**-53
    parts = (bits & PART) + (bits >> 21 & PART) + (bits >> 42 & PART)
    return (parts.double() + 1.5) * 2**-20 - 3


kept_numbers = functools.lru_cache(maxsize=128)(fresh_numbers)


def numbers(seed: int, count: int, is_bell: bool) -> Tensor:
    """Close to a standard normal, or uniform in [0, 1). They are not to be written to."""
    if count > ELEMENTS_KEPT:
        return fresh_numbers(seed, count, is_bell)
    return kept_numbers(seed, ELEMENTS_KEPT, is_bell)[:count]


def integers(seed: int, count: int, low: int, high: int) -> Tensor:
    return (numbers(seed, count, is_bell=False) * (high - low) + low).floor().long()


def listed(items: list[str], dtype: torch.dtype) -> Tensor:
    """Each is spelled as C++ prints it."""
    values = (int(x) if x.lstrip("-").isdigit() else float(x) for x in items)
    singles = [torch.tensor(x, dtype=torch.float64 if type(x) is float else None) for x in values]
    return torch.stack([x.to(dtype) for x in singles])


def storage_for(step: dict[str, Any], bound: dict[str, Any], dtype: torch.dtype) -> Tensor:
    seed, count = step["seed"], bound["storage"]
    if step["among"]:
        return listed(step["among"], dtype).take(integers(seed, count, 0, len(step["among"])))
    if dtype.is_complex:
        parts = numbers(seed, 2 * count, is_bell=True).view(count, 2)
        return torch.view_as_complex(parts).to(dtype, copy=True)
    if dtype.is_floating_point:
        drawn = numbers(seed, count, is_bell=not step["positive"])
        return (drawn + 0.5 if step["positive"] else drawn).to(dtype, copy=True)
    if not step["distinct"]:
        return integers(seed, count, bound["low"], bound["high"]).to(dtype)
    high = bound["high"]
    stride = next(x for x in range(7, 8 + high) if math.gcd(x, high) == 1)
    return ((torch.arange(count) * stride + seed % high) % high).to(dtype)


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
        places = torch.arange(x.numel()) % len(step["values"])
        x.copy_(listed(step["values"], dtype).take(places).view(sizes))
    torch._C._set_conj(x, step["conj"])
    torch._C._set_neg(x, step["neg"])
    return x.requires_grad_(step["requires_grad"])
