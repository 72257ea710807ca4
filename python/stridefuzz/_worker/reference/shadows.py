"""A float64 twin of each storage, kept while a program runs in its own dtypes."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from stridefuzz._worker.running.tensors import laid_out_like, unexpanded, whole_storage

PARTS = {torch.complex64: torch.float32, torch.complex128: torch.float64}
FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64, *PARTS}
INTEGERS = {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
# No arithmetic is done in these either, so a cast to one is as a cast to an integer.
SHELLS = ["uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2"]
INTEGERS |= {getattr(torch, name) for name in SHELLS if hasattr(torch, name)}
BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}
# Noise the size of float64's own rounding error would itself be rounded away.
LEAST_EPSILON = 2**-40


def widened(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype in PARTS else torch.float64 if dtype in FLOATS else dtype


def epsilon_of(dtype: torch.dtype) -> float:
    """The relative size of one rounding error. epsilon_of in oracle/compare/values.h."""
    return max(torch.finfo(dtype).eps, LEAST_EPSILON)


@dataclass(frozen=True)
class Arithmetic:
    """The worst that has gone into a tensor. Arithmetic in oracle/compare/observation.h."""

    epsilon: float = 0
    terms: int = 0

    def __or__(self, other: Arithmetic) -> Arithmetic:
        return Arithmetic(max(self.epsilon, other.epsilon), max(self.terms, other.terms))


def can_shadow(x: Any) -> bool:
    is_plain = type(x) in (Tensor, torch.nn.Parameter) and x.layout == torch.strided
    return is_plain and not (x.is_meta or x.is_nested) and x.dtype in FLOATS | INTEGERS


@dataclass
class Shadow:
    original: StorageWeakRef  # While it is held, no other storage gets the same address.
    dtype: torch.dtype  # Of the numbers that it stands for.
    numbers: Tensor
    is_exact: bool = True  # No rounding has gone into them.
    arithmetic: Arithmetic = Arithmetic()


class Shadows:
    def __init__(self, sign: int) -> None:
        self.sign = sign  # Of this run's noise.
        self.by_address: dict[int, Shadow] = {}
        self.sweep_at = 64

    def of(self, x: Tensor) -> Shadow:
        storage, dtype = x.untyped_storage(), PARTS.get(x.dtype, x.dtype)
        shadow = self.by_address.get(storage._cdata)
        real = whole_storage(x, dtype)
        if shadow and shadow.dtype != dtype:
            shadow.numbers, shadow.dtype = self.reinterpreted(shadow, dtype), dtype
        if not shadow or shadow.numbers.numel() != real.numel():
            self.sweep()
            numbers = real.to(widened(dtype), copy=True)
            shadow = Shadow(StorageWeakRef(storage), dtype, numbers, not shadow or shadow.is_exact)
            self.by_address[storage._cdata] = shadow
        return shadow

    def reinterpreted(self, shadow: Shadow, dtype: torch.dtype) -> Tensor:
        """After view.dtype. The last bits of a rounded number may be any, so noise changes them."""
        numbers = shadow.numbers
        if not shadow.is_exact and shadow.dtype in FLOATS:
            numbers = numbers * (1 + 2 * self.sign * epsilon_of(shadow.dtype))
        narrow = numbers.to(shadow.dtype, copy=True)
        if not shadow.is_exact and shadow.dtype in FLOATS and self.sign < 0:
            # All but a few bits of a computed NaN may be any, too.
            narrow.view(BITS[narrow.element_size()]).bitwise_xor_(narrow.isnan())
        return whole_storage(narrow, dtype).to(widened(dtype), copy=True)

    def sweep(self) -> None:
        if len(self.by_address) > self.sweep_at:
            living = {k: x for k, x in self.by_address.items() if not x.original.expired()}
            self.by_address, self.sweep_at = living, 2 * len(living) + 64

    def wide(self, x: Any) -> Any:
        """The tensor's twin, which has the same layout."""
        return laid_out_like(x, self.of(x).numbers, widened(x.dtype)) if can_shadow(x) else x

    def arithmetic_of(self, x: Any) -> Arithmetic:
        shadow = self.by_address.get(x.untyped_storage()._cdata) if can_shadow(x) else None
        return shadow.arithmetic if shadow else Arithmetic()

    def take_changes(self, x: Tensor, bytes_before: Tensor) -> None:
        """Wherever a call has written in its storage, also outside the tensor."""
        shadow = self.of(x)
        now = whole_storage(x, shadow.dtype)
        changed = now != whole_storage(bytes_before, shadow.dtype)
        shadow.numbers.copy_(torch.where(changed, now.to(shadow.numbers.dtype), shadow.numbers))

    def store(self, x: Tensor, values: Tensor, is_exact: bool, arithmetic: Arithmetic) -> None:
        twin = self.wide(x)
        if values.shape == x.shape:
            with contextlib.suppress(RuntimeError):  # It overlaps itself, and keeps x's values.
                unexpanded(twin, x.stride()).copy_(unexpanded(values, x.stride()))
        self.of(x).is_exact &= is_exact and torch.equal(twin, x.to(twin.dtype))
        self.of(x).arithmetic |= arithmetic
