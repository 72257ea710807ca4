"""What PyTorch leaves open about extreme values. The noisy runs settle it in opposite ways, so that
whatever depends on it counts as unstable."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

CASTS = {torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default, torch.ops.aten.copy.default}


def overflowed(twin: Tensor, dtype: torch.dtype) -> Tensor:
    """Inside an operator, a number whose square overflows may do so: see "Extremal values" in the
    note on numerical accuracy. Halves are computed in float32."""
    limit = math.sqrt(max(torch.finfo(dtype).max, torch.finfo(torch.float32).max))
    return twin.where(twin.abs() <= limit, twin * math.inf)


def without_denormals(twin: Tensor, dtype: torch.dtype) -> Tensor:
    """Triton's math functions take a denormal float32 for zero, and eager's CUDA kernels do not."""
    if dtype not in (torch.float32, torch.bfloat16):
        return twin
    is_denormal = (twin != 0) & (twin.abs() < torch.finfo(dtype).tiny)
    return twin.where(~is_denormal, twin * 0) if is_denormal.any() else twin


def with_signed_nans(values: Tensor, sign: int) -> Tensor:
    """IEEE 754 does not say what sign a NaN has."""
    if not values.is_floating_point() or not values.isnan().any():
        return values
    return values.where(~values.isnan(), math.copysign(math.nan, sign))


def with_undefined_casts_moved(op: Any, operands: list[Tensor], values: list[Any]) -> list[Any]:
    """C++ does not define the cast of a float to an integer dtype that cannot hold it."""
    source, result = operands[-1] if operands else None, values[0]
    if op not in CASTS or source is None or not isinstance(result, Tensor):
        return values
    is_to_integer = not (result.is_floating_point() or result.is_complex())
    is_from_float = source.is_floating_point() or source.is_complex()
    if not is_to_integer or not is_from_float or result.dtype == torch.bool:
        return values
    limits, numbers = torch.iinfo(result.dtype), torch.real(source).double()
    fits = (numbers > limits.min - 1.0) & (numbers < limits.max + 1.0)
    return [(result.long() + ~fits).to(result.dtype)] * len(values)
