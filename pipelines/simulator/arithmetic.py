"""What Triton's interpreter lacks, rounds in another way than a GPU, or does too slowly."""

from typing import Any, Callable, Dict, List

import numpy as np
import torch
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter

Handle = interpreter.TensorHandle
Builder = interpreter.InterpreterBuilder
# NumPy has none of these, so the interpreter holds their bits.
NARROW = {"bf16": torch.bfloat16, "fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}
NAMES = {"bool": "int1", "float16": "fp16", "float32": "fp32", "float64": "fp64"}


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
    rounded = torch.from_numpy(data.astype(np.float32)).to(NARROW[to.name])
    bits = rounded.view(torch.int16 if to.primitive_bitwidth == 16 else torch.int8)
    return Handle(bits.numpy().view(interpreter._get_np_dtype(to)), to)


def on_widened(method: Any) -> Any:
    def compute(builder: Any, *arguments: Any) -> Any:
        *operands, op = arguments
        result = method(builder, *map(widened, operands), op)
        is_number = is_narrow(operands[0]) and result.data.dtype != bool
        return converted(result, operands[0].dtype) if is_number else result

    return compute


def from_aten(kernel: Callable[..., Any]) -> Any:
    def call(*arguments: Any) -> Any:
        operands = [interpreter.interpreter_semantic.to_tensor(x) for x in arguments]
        result = kernel(*(torch.from_numpy(np.array(x.handle.data)) for x in operands)).numpy()
        dtype = tl.dtype(NAMES.get(result.dtype.name, result.dtype.name))
        return as_triton(result, dtype, any(x.type.is_block() for x in operands))

    return call


def libdevice_functions() -> Dict[str, Any]:
    """In the interpreter they are empty."""
    same = """acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2
        expm1 floor fmod hypot isinf isnan lgamma log log10 log1p log2 nextafter pow rsqrt signbit
        sin sinh sqrt tan tanh trunc"""
    special = torch.special
    kernels: Dict[str, Callable[..., Any]] = {
        **{name: getattr(torch, name) for name in same.split()},
        **{name: getattr(special, f"bessel_{name}") for name in ("j0", "j1", "y0", "y1")},
        **{f"{name}_rn": getattr(torch, name) for name in ("add", "sub", "mul", "div")},
        "cyl_bessel_i0": special.i0,
        "cyl_bessel_i1": special.i1,
        "erfcx": special.erfcx,
        "fast_tanhf": torch.tanh,
        "fma": lambda x, y, z: (x.double() * y + z).to(z.dtype),
        "ilogb": lambda x: torch.frexp(x)[1] - 1,
        "ldexp": lambda x, n: torch.ldexp(x.double(), n.double()).to(x.dtype),
        "llrint": lambda x: x.round().long(),
        "nearbyint": torch.round,
        "rcp_rn": torch.reciprocal,
    }
    return {name: from_aten(kernel) for name, kernel in kernels.items()}


def combined(op: Any, like: Any, left: List[Any], right: List[Any]) -> List[Any]:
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
        interpreter.ReduceOps: {"generic_reduce": reduce_as_tree},
        interpreter.ScanOps: {"generic_scan": scan_by_doubling},
        Builder: {
            "cast_impl": lambda _, x, to: converted(x, to),
            "create_fp_to_fp": lambda _, x, to, rounding: converted(x, to),
            "get_bf16": lambda builder, x: converted(builder.get_fp32(x), tl.bfloat16),
            "binary_op": on_widened(Builder.binary_op),
            "unary_op": on_widened(Builder.unary_op),
        },
    }
