"""What Triton's interpreter lacks, rounds in another way than a GPU, or does too slowly."""

import ctypes
import functools
import re
from typing import Any, Callable, Dict, List

import numpy as np
import torch
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.runtime import interpreter

from .basics import SimulatorLimit

Handle = interpreter.TensorHandle
Builder = interpreter.InterpreterBuilder
# NumPy has none of these, so the interpreter holds their bits.
NARROW = {"bf16": torch.bfloat16, "fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}


def as_triton(array: Any, dtype: Any, is_block: bool = True) -> Any:
    data = np.ascontiguousarray(array, interpreter._get_np_dtype(dtype))
    kind = tl.block_type(dtype, list(data.shape)) if is_block else dtype
    return tl.tensor(Handle(data, dtype), kind)


def is_narrow(x: Any) -> bool:
    return x.dtype.scalar.name in NARROW and x.data.dtype != bool


def widened(x: Any) -> Any:
    if not is_narrow(x):
        return x
    bits = torch.from_numpy(x.data.astype(f"int{8 * x.data.itemsize}"))
    return Handle(bits.view(NARROW[x.dtype.scalar.name]).float().numpy(), tl.float32)


def converted(x: Any, to: Any) -> Any:
    data, to = widened(x).data, to.scalar
    if to.name not in NARROW:
        return Handle(data.astype(interpreter._get_np_dtype(to)), to)
    # An inexact float32 is made odd, so that it does not round twice.
    near = data.astype(np.float32)
    odd = (near.view(np.int32) - (abs(near) > abs(data.astype(float)))) | (near != data)
    most = torch.finfo(NARROW[to.name]).max if to.is_fp8() else np.inf  # These saturate.
    rounded = torch.from_numpy(odd.view(np.float32)).clamp(-most, most).to(NARROW[to.name])
    bits = rounded.view(torch.int16 if to.primitive_bitwidth == 16 else torch.int8)
    return Handle(bits.numpy().view(interpreter._get_np_dtype(to)), to)


def on_widened(method: Any) -> Any:
    def compute(builder: Any, *arguments: Any) -> Any:
        *operands, op = arguments
        if operands[0].data.dtype == bool and op in (np.add, np.subtract):  # One bit wraps around.
            op = np.bitwise_xor
        result = method(builder, *map(widened, operands), op)
        if result.data.dtype == bool:  # The interpreter gives a comparison its operands' type.
            return Handle(result.data, tl.int1)
        return converted(result, operands[0].dtype) if is_narrow(operands[0]) else result

    return compute


def extremum(pick: Any, is_maximum: bool) -> Any:
    """A GPU puts -0 below 0."""

    def op(x: Any, y: Any) -> Any:
        return np.where(x == y, np.where(np.signbit(x) == is_maximum, y, x), pick(x, y))

    return lambda builder, x, y: builder.binary_op(x, y, op)


def from_libm(name: str, count: int = 1) -> Any:
    signature = ctypes.CFUNCTYPE(*[ctypes.c_double] * (count + 1))
    each = np.vectorize(signature((name, ctypes.CDLL("libm.so.6"))), [float])
    return lambda *operands: each(*map(np.asarray, operands))


def unscaled(scaled: Any, x: Any) -> Any:
    """ATen's i0 and i1 overflow too soon, and are NaN at infinity."""
    half = (x.double().abs() / 2).exp()
    return torch.where(x.isinf(), half, scaled(x.double()) * half * half)


def exponent_of(x: Any) -> Any:
    special = torch.where(x.isinf(), 2**31 - 1, -(2**31))
    return torch.where(x.isfinite() & (x != 0), torch.frexp(x)[1] - 1, special)


def libdevice_kernels() -> Dict[str, Callable[..., Any]]:
    """By the names of the symbols for float64, without `__nv_`."""
    same = """acos acosh asin asinh atan atan2 atanh ceil copysign cos erf erfc erfinv exp exp2
        expm1 floor hypot isinf isnan lgamma log log10 log1p log2 nextafter pow rsqrt signbit
        sin sqrt tan tanh trunc"""
    special = torch.special
    return {
        **{name: getattr(torch, name) for name in same.split()},
        **{name: from_libm(name) for name in ("cosh", "sinh", "j0", "j1", "y0", "y1")},
        **{f"{name}_rn": getattr(torch, name) for name in ("add", "sub", "mul", "div")},
        "cyl_bessel_i0": lambda x: unscaled(special.i0e, x),
        "cyl_bessel_i1": lambda x: unscaled(special.i1e, x).copysign(x),
        "erfcx": special.erfcx,
        "fma": from_libm("fma", 3),
        "fmod": lambda x, y: np.fmod(x.numpy(), y.numpy()),
        "ilogb": exponent_of,
        "ldexp": lambda x, n: np.ldexp(x.numpy(), n.numpy()),
        "llrint": lambda x: x.round().long(),
        "nearbyint": torch.round,
        "powi": torch.pow,
        "rcp_rn": torch.reciprocal,
    }


KERNELS = libdevice_kernels()


def call_symbol(_: Any, library: str, path: str, symbol: str, operands: Any, *rest: Any) -> Any:
    name, dtype = symbol[len("__nv_") :], rest[0].scalar
    kernel = KERNELS.get(name) or KERNELS.get(re.sub("^[fd](?=.*_rn$)|[fd]$", "", name))
    if kernel is None:
        raise SimulatorLimit(f"the simulator lacks {symbol}")
    result = kernel(*(torch.from_numpy(np.array(x.data)) for x in operands))
    return Handle(np.asarray(result).astype(interpreter._get_np_dtype(dtype)), dtype)


def libdevice_functions() -> Dict[str, Any]:
    """Triton's own for CUDA, which pick the symbol and the result's type."""
    semantic = interpreter.interpreter_semantic
    own = {name: x for name, x in vars(cuda_libdevice).items() if tl.core.is_builtin(x)}
    return {name: functools.partial(x, _semantic=semantic) for name, x in own.items()}


def fused(*operands: Any) -> Any:
    """The product of narrower numbers is exact in float64."""
    x, y, z = (widened(x).data for x in operands)
    result = KERNELS["fma"](x, y, z) if z.dtype == np.float64 else x.astype(float) * y + z
    return converted(Handle(result, tl.float64), operands[2].dtype)


def combined(op: Any, like: Any, left: List[Any], right: List[Any]) -> List[Any]:
    if op.combine_fn is tl.standard._sum_combine:  # It is the most common, and this is quicker.
        x, y = (Handle(side[0], like[0].dtype) for side in (left, right))
        return [interpreter.interpreter_builder.create_fadd(x, y).data]
    operands = [as_triton(x, y.dtype) for side in (left, right) for x, y in zip(side, like)]
    results = op.combine_fn(*operands)
    results = results if isinstance(results, (tuple, tl.tuple)) else [results]
    return [np.broadcast_to(x.handle.data, left[0].shape) for x in results]


def reduce_as_tree(op: Any, operands: Any) -> List[Any]:
    """A block's sizes are powers of two."""
    arrays = [x.handle.data for x in operands]
    rows = [x.ravel() if op.axis is None else np.moveaxis(x, op.axis, 0) for x in arrays]
    while len(rows[0]) > 1:
        rows = combined(op, operands, [x[::2] for x in rows], [x[1::2] for x in rows])
    sizes = np.sum(arrays[0], op.axis, keepdims=op.keep_dims).shape
    return [as_triton(x.reshape(sizes), y.dtype, bool(sizes)) for x, y in zip(rows, operands)]


def scan_by_doubling(op: Any, operands: Any) -> List[Any]:
    rows = [np.moveaxis(x.handle.data, op.axis, 0) for x in operands]
    for step in (1 << power for power in range(len(rows[0]).bit_length() - 1)):
        joined = combined(op, operands, [np.roll(x, step, 0) for x in rows], rows)
        rows = [np.concatenate([x[:step], y[step:]]) for x, y in zip(rows, joined)]
    return [as_triton(np.moveaxis(x, 0, op.axis), y.dtype) for x, y in zip(rows, operands)]


def exact_arithmetic() -> Dict[Any, Dict[str, Any]]:
    return {
        libdevice: libdevice_functions(),
        interpreter.ReduceOps: {"apply_impl": reduce_as_tree},
        interpreter.ScanOps: {"generic_scan": scan_by_doubling},
        Builder: {
            "create_extern_elementwise": call_symbol,
            "cast_impl": lambda _, x, to: converted(x, to),
            "create_fp_to_fp": lambda _, x, to, rounding: converted(x, to),
            "get_bf16": lambda builder, x: converted(builder.get_fp32(x), tl.bfloat16),
            "create_fma": lambda _, *operands: fused(*operands),
            "create_maximumf": extremum(np.maximum, True),
            "create_minimumf": extremum(np.minimum, False),
            "create_maxnumf": extremum(np.fmax, True),
            "create_minnumf": extremum(np.fmin, False),
            "binary_op": on_widened(Builder.binary_op),
            "unary_op": on_widened(Builder.unary_op),
        },
    }
