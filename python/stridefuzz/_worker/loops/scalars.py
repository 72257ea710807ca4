"""What Inductor's operations on single numbers and on indices mean, for whole tensors.

torch/_inductor/ops_handler.py defines them. Any that is not here is torch's of the same name.
"""

from __future__ import annotations

import functools
import operator
from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.running.case import Function


class NotEvaluated(Exception):
    """pipelines/table.cpp knows it by this name."""


def cast(x: Tensor, dtype: torch.dtype, *_: Any, **__: Any) -> Tensor:
    """Kernels compute halves as floats."""
    is_half = dtype in (torch.float16, torch.bfloat16)
    return x.to(dtype).float() if is_half else x.to(dtype)


def number(x: Any) -> Tensor:
    return torch.tensor(x, dtype=torch.float64 if isinstance(x, float) else None)


def constant(x: Any, dtype: torch.dtype) -> Tensor:
    """A kernel does not round one to a half."""
    is_half = dtype in (torch.float16, torch.bfloat16)
    return number(x).to(torch.float32 if is_half else dtype)


def dividing(divide: Function) -> Function:
    """A kernel would not come to an element that is masked out, whose divisor may be zero."""
    return lambda x, y: divide(x, y if y.is_floating_point() else y.where(y != 0, 1))


def rounding(to_whole: Function) -> Function:
    return lambda x, dtype=torch.int64: to_whole(x).to(dtype)


def folding(pair: Function) -> Function:
    return lambda *xs: functools.reduce(pair, xs)


def assert_all(condition: Tensor, message: str) -> None:
    if not condition.all():
        raise RuntimeError(message)


OPERATIONS: dict[str, Function] = {
    "to_dtype": cast,
    "to_dtype_bitcast": lambda x, dtype, src_dtype: cast(x.to(src_dtype).view(dtype), dtype),
    "identity": lambda x: x,
    "where": lambda condition, x, y: x.where(condition.bool(), y),
    "truediv": torch.div,
    "div_rn": torch.div,
    "int_truediv": lambda x, y: x.double() / y,
    "mul_rn": torch.mul,
    "fma": lambda x, y, z: (x.double() * y + z).to(x.dtype) if x.is_floating_point() else x * y + z,
    "fmaximum": torch.fmax,
    "floordiv": dividing(torch.floor_divide),
    "truncdiv": dividing(functools.partial(torch.div, rounding_mode="trunc")),
    "mod": dividing(torch.fmod),
    "fmod": dividing(torch.fmod),
    "remainder": dividing(torch.remainder),
    "sub": lambda x, y: x ^ y if x.dtype == y.dtype == torch.bool else x - y,
    "and_": operator.and_,
    "or_": operator.or_,
    "xor": operator.xor,
    "lshift": operator.lshift,
    "rshift": operator.rshift,
    "polygamma": lambda order, x: torch.polygamma(int(order.flatten()[0]), x),
    "trunc_to_int": rounding(torch.trunc),
    "ceil_to_int": rounding(torch.ceil),
    "floor_to_int": rounding(torch.floor),
    "round_to_int": rounding(torch.round),
    "device_assert_async": assert_all,
}

# By the names of SymPy's classes, and of those in torch/utils/_sympy/functions.py.
INDEX_OPERATIONS: dict[str, Function] = {
    "Add": folding(operator.add),
    "Mul": folding(operator.mul),
    "Max": folding(torch.maximum),
    "Min": folding(torch.minimum),
    "Abs": torch.abs,
    "Pow": lambda x, y: x**y if (y >= 0).all() else x.double() ** y,
    "PowByNatural": torch.pow,
    "FloatPow": torch.pow,
    "FloorDiv": OPERATIONS["floordiv"],
    "CleanDiv": OPERATIONS["floordiv"],
    "Mod": OPERATIONS["fmod"],
    "PythonMod": OPERATIONS["remainder"],
    "ModularIndexing": lambda x, divisor, modulus: (x // divisor).fmod(modulus),
    "IntTrueDiv": OPERATIONS["int_truediv"],
    "FloatTrueDiv": torch.div,
    "ToFloat": Tensor.double,
    "TruncToFloat": torch.trunc,
    "TruncToInt": rounding(torch.trunc),
    "CeilToInt": rounding(torch.ceil),
    "ceiling": rounding(torch.ceil),
    "FloorToInt": rounding(torch.floor),
    "floor": rounding(torch.floor),
    "RoundToInt": rounding(torch.round),
    "Identity": OPERATIONS["identity"],
    "Where": OPERATIONS["where"],
    "Equality": torch.eq,
    "Unequality": torch.ne,
    "LessThan": torch.le,
    "StrictLessThan": torch.lt,
    "GreaterThan": torch.ge,
    "StrictGreaterThan": torch.gt,
    "OpaqueUnaryFn_sqrt": lambda x: x.double().sqrt(),
}


def operation(name: str) -> Function:
    found = OPERATIONS.get(name) or getattr(torch.special, name, None) or getattr(torch, name, None)
    # Its numbers are not eager's, and those of torch's function would be nobody's.
    if found is None or name in ("rand", "randn"):
        raise NotEvaluated(f"the operation {name}")
    return found
