"""The simulated GPU against what Triton's compiler makes of the same kernel. No GPU takes part."""

import contextlib
import functools
import inspect
import io
import linecache
import math
import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch
import torch._inductor.lowering
import triton
import triton.language as tl
from torch._inductor.codegen.common import pointwise_overrides_data
from torch._inductor.codegen.triton import TritonOverrides
from torch._inductor.runtime import triton_helpers
from torch._inductor.virtualized import V
from triton.language.extra.cuda import libdevice
from triton.runtime.interpreter import interpreter_builder

from compiled_triton import Evaluation, build_libdevice, compiled, decoded, encoded, parsed, width
from conftest import ROOT, stridefuzz

sys.path.append(str(ROOT))
from pipelines.simulator.basics import Settings, SimulatorLimit
from pipelines.simulator.launch import launch

pytestmark = pytest.mark.filterwarnings("ignore:Logical operators")

WIDE = ["fp32", "fp64"]
FLOATS = ["fp16", "bf16", *WIDE]
INTEGERS = ["i1", "u8", "i8", "i32", "i64"]
DTYPES = FLOATS + INTEGERS
ROWS = 512
# Neither libdevice nor the CPU's libraries round a function such as exp correctly.
ULPS = 16
# Beyond 8, libdevice's j0, j1, y0 and y1 are off the true value by up to so much.
BESSEL_ERROR = {"fp32": 2e-7, "fp64": 4e-13}
POSITIVE = [0.0, 1e-3, 0.25, 0.5, 0.99, 1, 1.5, 2, 2.5, 3, 7.3, 30, 89, 6e4, 3e38, math.inf]
KERNEL = """def kernel(xs, ys, zs, scratch, out):
    i = tl.arange(0, {rows})[:, None] * 4 + tl.arange(0, 4)[None, :]
    x = tl.load(xs + i)
    y = tl.load(ys + i)
    z = tl.load(zs + i)
    {statements}
"""


def ir_type(dtype):
    """For a signature's spelling, or a dtype's name."""
    special = {"fp8e5": "f8E5M2", "fp8e4nv": "f8E4M3FN", "i1": "i8", "int1": "i8"}
    return special.get(dtype, re.sub("^(u?int|u)", "i", dtype).replace("fp", "f"))


@functools.cache
def operands_of(dtype):
    """Every pair of 32 values, and then rows that each hold only two of them."""
    kind = ir_type(dtype)
    if kind[0] == "i":
        top = 2 ** (width(kind) - 1)
        values = [*range(-9, 14), 31, 63, 100, -100, top // 2 + 1, top - 2, top - 1, -top, 1 - top]
        values = np.array(values) % 2 if dtype == "i1" else values
    else:
        values = [math.nan, *POSITIVE, *(-x for x in POSITIVE if x != 7.3)]
        # It lies just above the middle between two bfloat16, and in float32 on it.
        values[values.index(-30)] = -(1 + 2**-8 + 2**-40) * 32
    random = np.random.default_rng(0)
    pairs = np.divmod(random.permutation(32 * 32), 32)
    operands = []
    for picks in (*pairs, random.integers(32, size=32 * 32)):
        few = random.choice([0, 1, 1, 6, 16, 17, 17, 17, 31], (ROWS // 2, 2))
        rows = np.take_along_axis(few, random.integers(2, size=(ROWS // 2, 4)), 1)
        with np.errstate(over="ignore"):
            bits = encoded(np.array(values)[np.append(picks, rows)], kind)
        operands.append(bits.astype(f"uint{width(kind)}").view(np.uint8))
    return operands


class Refusal(Exception):
    """The compiler's."""


def compiled_or_refused(kernel, signature):
    """Returns the IR, and the types that the kernel prints."""
    try:
        return printing(compiled, kernel, signature)
    except (triton.CompilationError, RuntimeError) as error:
        raise Refusal(error.__cause__ or error) from error


def jitted(source):
    name = f"<kernel {len(linecache.cache)} {hash(source)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    names = {"__name__": __name__, "tl": tl, "triton": triton, "triton_helpers": triton_helpers}
    names.update(libdevice=triton_helpers.libdevice, tl_math=triton_helpers.math)
    exec(compile(source, name, "exec"), names)
    return triton.jit(names["kernel"])


def kernel_of(statements):
    """The last statement assigns the results. Each is stored as it is, and its type is printed."""
    lines = statements.split("\n")
    for n, name in enumerate(lines[-1].partition(" = ")[0].split(", ")):
        lines += [
            f"tl.static_print({name}.dtype, {name}.shape)",
            f"to = (out + {n * ROWS * 4 * 8}).to(tl.pointer_type({name}.dtype))",
            f"all = {name}[None] if len({name}.shape) == 0 else {name}",
            "tl.store(to + tl.arange(0, all.numel), tl.reshape(all, [all.numel]))",
        ]
    return jitted(KERNEL.format(rows=ROWS, statements="\n    ".join(lines)))


def simulate(kernel, signature, buffers, blocks):
    """Returns the buffers, and the functions of libdevice that were called."""
    autotuner = types.SimpleNamespace(
        fn=kernel,
        configs=[triton.Config({})],
        triton_meta={"signature": signature, "constants": {}},
        inductor_meta={"grid_type": "FixedGrid", "fixed_grid": [blocks, 1, 1]},
        heuristic_type=None,
        _precompile_config=lambda _: compiled_or_refused(kernel, signature),
    )
    symbols = set()

    def spy(library, path, symbol, *rest):
        symbols.add(symbol)
        real = type(interpreter_builder).create_extern_elementwise
        return real(interpreter_builder, library, path, symbol, *rest)

    tensors = [torch.tensor(x) for x in buffers]
    interpreter_builder.create_extern_elementwise = spy
    try:
        launch(autotuner, tensors, Settings(), math.inf)
    finally:
        del interpreter_builder.create_extern_elementwise
    return [x.numpy() for x in tensors], symbols


def printing(function, *arguments):
    """Returns its result, and the lines that it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        result = function(*arguments)
    return result, re.sub(r"constexpr|[][(),']", "", printed.getvalue()).splitlines()


def wrong_values(kind, actual, expected, other, is_exact, slack):
    """`other` differs from `expected` where the IR leaves the value undefined."""
    actual, expected, other = (x.view(f"uint{width(kind)}") for x in (actual, expected, other))
    with np.errstate(invalid="ignore"):
        a, b = decoded(actual, kind), decoded(expected, kind)
        agrees = (actual == expected) | (expected != other) | ((a != a) & (b != b))
        if not is_exact and kind[0] != "i":
            ulps = np.maximum(actual, expected) - np.minimum(actual, expected)
            is_near = (ulps <= (ULPS if width(kind) > 16 else 1)) | (abs(a - b) < slack)
            agrees |= is_near & np.isfinite(a - b)
    return [(int(i), a[i].item(), b[i].item()) for i in np.flatnonzero(~agrees)]


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    return functools.partial(verdict, build_libdevice(tmp_path_factory.mktemp("libdevice")))


def verdict(library, statements, dtype, blocks=1):
    """Returns "same", "both refuse", "limit", or how the simulator differs."""
    kernel = kernel_of(statements)
    signature = {**dict.fromkeys(["xs", "ys", "zs"], f"*{dtype}"), "scratch": "*u64", "out": "*u8"}
    buffers = [*operands_of(dtype), *(np.zeros(n * ROWS * 4 * 8, np.uint8) for n in (1, 3))]
    try:
        (outputs, symbols), simulated_types = printing(simulate, kernel, signature, buffers, blocks)
    except SimulatorLimit:
        return "limit"
    except Refusal:
        return "both refuse"
    try:
        text, result_types = compiled_or_refused(kernel, signature)
    except Refusal as error:
        return f"only the compiler refuses: {error}"
    # The blocks print last.
    if simulated_types[-len(result_types) * blocks :] != result_types * blocks:
        return f"the types are {simulated_types}, and not {result_types}"
    evaluate = functools.partial(Evaluation, parsed(text), buffers, library, blocks)
    expected = evaluate(0)
    other = expected if expected.is_defined else evaluate(2**64 - 1)
    if symbols != expected.symbols:
        return f"it calls {symbols}, and not {expected.symbols}"
    parts = [np.split(x[-1], 3) for x in (outputs, expected.buffers, other.buffers)]
    for printed, *results in zip(result_types, *parts):
        kind, slack = ir_type(printed.split()[0]), 0
        if re.fullmatch("__nv_[jy][01]f?", "".join(symbols)):
            x = buffers[0].view(f"float{width(kind)}")
            slack = np.resize(abs(x) > 8, ROWS * 4 * 64 // width(kind)) * BESSEL_ERROR[dtype]
        if wrong := wrong_values(kind, *results, expected.is_exact, slack):
            return f"{len(wrong)} wrong values, as (place, simulated, compiled): {wrong[:4]}"
    return "same"


def check(judge, statements, dtypes, allowed=("same", "both refuse"), **options):
    verdicts = {dtype: judge(statements, dtype, **options) for dtype in dtypes}
    differences = {x: y for x, y in verdicts.items() if y not in allowed}
    assert not differences, f"{statements!r}: {differences}"
    return verdicts


def emitted(module):
    """The names that Inductor's sources and templates call, and those that it puts together."""
    folder = Path(torch._inductor.__file__).parent
    paths = [*folder.glob("codegen/*.py"), *folder.glob("kernel/**/*.*[ya]")]
    texts = [x.read_text() for x in (*paths, Path(triton_helpers.__file__))]
    for entry in pointwise_overrides_data.values():
        if entry.triton:
            texts.append(entry.triton(*inspect.signature(entry.triton).parameters))
    # The sigmoid of float64 is decomposed.
    routed = set(torch._inductor.utils.op_requires_libdevice_fp64) - {"sigmoid"}
    texts += [f"libdevice.{name}(" for name in routed]
    return sorted(set(re.findall(rf"\b{module}\.(\w+)\(", "\n".join(texts))))


def call_of(module, name, function):
    required = inspect.signature(function).parameters.values()
    count = sum(x.default is x.empty for x in required)
    return f"r = {module}.{name}({', '.join('xyzx'[:count])})"


# Inductor emits it for AMD's GPUs alone, and NVIDIA's libdevice may lack it.
LIBDEVICE = [x for x in emitted("libdevice") if hasattr(libdevice, x) or x != "fast_tanhf"]


def test_the_names_are_found_however_inductor_spells_them():
    assert {"signbit", "j0", "sqrt"} <= set(LIBDEVICE) and "abs" in emitted("tl_math")
    assert is_helper("maximum", triton_helpers.maximum)


@pytest.mark.parametrize("name", LIBDEVICE)
def test_libdevice(judge, name):
    call = call_of("libdevice", name, getattr(libdevice, name))
    if name == "ldexp":
        call = call.replace("(x, y)", "(x, (i % 64 - 32) * (i % 7) * (i % 11))")
    assert "same" in check(judge, call, [*WIDE, "fp16", "i32"]).values()


def test_the_rest_of_libdevice_is_right_or_refused(judge):
    rest = {x: y for x, y in vars(libdevice).items() if tl.core.is_builtin(y)}
    calls = [call_of("libdevice", x, y) for x, y in rest.items() if x not in LIBDEVICE]
    verdicts = {x: judge(x, "fp32") for x in calls}
    wrong = {x: y for x, y in verdicts.items() if y not in ("same", "both refuse", "limit")}
    assert not wrong, str(wrong)
    assert verdicts["r = libdevice.logb(x)"] == "limit"


@pytest.mark.parametrize("name", emitted("tl_math"))
def test_tl_math(judge, name):
    call = call_of("tl_math", name, getattr(tl.math, name))
    assert "same" in check(judge, call, DTYPES).values()


SEED = "tl.load(scratch).to(tl.int64) + 12345678901"
SCAN = "scratch, tl.load(xs + tl.program_id(0) + 1), tl.program_id(0), triton_helpers.maximum"
UINT = "tl.core.get_int_dtype(x.dtype.primitive_bitwidth, False)"
SORT = "x, (i % 4).to(tl.int16), {}, 1, stable={}, descending={}"
SEARCH = "x, ys, 8, 2048, 1, i % 16 * 8, tl.int32, {}, None, None, None"
FLAGS = ["False, False", "True, True"]
# By the helper's name: its results, its dtypes, and then each list of arguments.
HELPERS = {
    "promote_to_tensor": ("r", DTYPES, "x", "tl.load(xs + 1)", "3"),
    "fp8e4m3fn_to_float32": ("r", ["u8"], "i.to(tl.uint8)"),
    "div_floor_integer remainder_integer": ("r", [*INTEGERS, "fp32"], "x, y", "x, 3"),
    "pow_integer": ("r", INTEGERS[1:], "x, y"),
    "is_floating": ("r", DTYPES, "x"),
    "trunc_to_float": ("r", DTYPES, "x, tl.float64"),
    "rounding_to_int": (
        "r",
        [*WIDE, "fp16", "i64"],
        *(f"x, tl.int64, '{x}'" for x in ("ceil", "floor", "trunc", "other")),
    ),
    "prod any min2 max2 min2_strict max2_strict fmax2": ("r", DTYPES, "x, 1"),
    "minimum maximum fmaximum nextafter": ("r", DTYPES, "x, y"),
    "minimum_with_index maximum_with_index": ("r, s", DTYPES, "x, i % 3, y, i % 5"),
    "min_with_index max_with_index": ("r, s", DTYPES, "x, i, 1"),
    "min_with_first_index max_with_first_index": ("r, s", DTYPES, "x, i, 1"),
    "exp": ("r", FLOATS, "x, False", "x, True"),
    "online_softmax_reduce": ("r, s", WIDE, *(f"x, tl.abs(y), 1, {x}" for x in FLAGS)),
    "online_softmax_combine": ("r, s", WIDE, *(f"x, tl.abs(y), z, {x}" for x in FLAGS)),
    "online_softmax_combine_with_sum": (
        "r, s",
        WIDE,
        *(f"x, tl.abs(y), z, tl.abs(x), {x}" for x in FLAGS),
    ),
    "online_softmax_reduce_scalar_combine": (
        "r, s",
        WIDE,
        *(f"tl.sum(x, 1), tl.sum(tl.abs(y), 1), z, i % 3 > 0, 1, {x}" for x in FLAGS),
    ),
    "welford_reduce": ("r, s, t", FLOATS, "x, y, z, y, True", "x, y, z, y, tl.program_id(0) > 0"),
    "welford_combine": ("r, s, t", FLOATS, "x, y, z, y, z, x"),
    "welford": ("r, s, t", FLOATS, "x, y, z, 1"),
    "device_assert_then": ("r", ["fp32"], "i >= 0, 'never', x"),
    "rand_eager_kernel": ("r", ["i64"], f"{SEED}, x, i, 4"),
    "rand4x randn4x": ("r", ["i64"], *(f"{SEED}, tl.arange(0, {n}), {n}" for n in (2, 16))),
    "randint64": ("r", ["i64"], f"{SEED}, i, -5, 1000"),
    "bucketize_binary_search": ("r", DTYPES, SEARCH.format(True), SEARCH.format(False)),
    "pack_value_flag": ("r", ["fp16", "bf16", "fp32", "i32"], f"x, i % 3, {UINT}, tl.uint64"),
    "unpack_value": ("r", ["i64"], "x.to(tl.uint64), tl.float32, tl.uint32"),
    "unpack_flag": ("r", ["i64"], "x.to(tl.uint64), tl.uint32"),
    "exclusive_scan_decoupled_lookback": ("r", ["fp32", "i32"], f"{SCAN}, tl.uint32, tl.uint64"),
    "exclusive_scan_decoupled_lookback_64": ("r", ["fp64", "i64"], SCAN),
    "frexp": ("r, s", [*FLOATS, "i32"], "x"),
    "sort_with_index": (
        "r, s",
        DTYPES,
        SORT.format(None, False, False),
        SORT.format(3, True, True),
    ),
    "select_one": ("r", DTYPES, "x, i % 4 == 3, -1, keep_dims=True"),
    "x_grid_barrier": ("", ["i32"], "scratch.to(tl.pointer_type(tl.uint32))"),
    "constexpr_next_power_of_2": ("r", ["i32"], "5"),
    "if_mask": ("r", ["fp32"], "i > 3, x"),
    "inline_asm_pack": ("r", ["fp32", "i8"], "x, 2", "tl.load(xs + tl.arange(0, 2)), 8"),
    "inline_asm_unpack": ("r", ["fp32", "i8"], "tl.reshape(x, [2048]), y, 2"),
    "prod_inner_tree": ("r", ["fp32"], "x, 1, tl.constexpr(None)"),
}
# Only kernels that the simulator refuses anyway call these: their blocks wait for each other, or
# they have inline assembly.
REFUSED = ["constexpr_next_power_of_2", "if_mask", "inline_asm_pack"]
# Triton 3.9 compiles no call of these.
UNCOMPILED = ["pow_integer", "prod_inner_tree"]
CALLS = {name: calls for names, calls in HELPERS.items() for name in names.split()}


def is_helper(name, value):
    """Inductor puts some of the names together, so all that a kernel can call are taken."""
    is_callable = isinstance(value, triton.JITFunction) or tl.core.is_builtin(value)
    return is_callable and not name.startswith("_")


@pytest.mark.parametrize("name", [x for x, y in vars(triton_helpers).items() if is_helper(x, y)])
def test_helper(judge, name):
    assert name in CALLS, "PyTorch has a new helper, which needs a line in HELPERS"
    results, dtypes, *calls = CALLS[name]
    allowed = ["same", "limit" if name in REFUSED else "both refuse"]
    blocks, verdicts = 3 if "lookback" in name else 1, []
    for arguments in calls:
        call = f"triton_helpers.{name}({arguments})"
        statements = f"{results} = {call}" if results else f"{call}\nr = tl.load(scratch)"
        verdicts += check(judge, statements, dtypes, allowed, blocks=blocks).values()
    assert "same" in verdicts or name in REFUSED + UNCOMPILED


@pytest.mark.parametrize(
    "statements",
    [
        "r, s, t = x + y, x - y, x * y",
        "r = x / y",
        "r = x // y",
        "r = x % y",
        "r, s = x << y, x >> y",
        "r, s, t = x & y, x ^ y, ~x",
        "r, s, t = x < y, x >= y, x != y",
        "r, s, t = -x, x + 1, x * 0.1",
        "r = tl.fma(x, y, z)",
        "r = tl.sum(x, 1)",
        "r = tl.associative_scan(x, 1, triton_helpers.maximum)",
        "r = tl.sigmoid(x)",
        "r, s = tl.sqrt_rn(x), tl.rsqrt(x)",
        "r = tl.load(xs + i, i % 3 > 0, other=-1.0)",
        "one = tl.load(xs + 1) != tl.load(ys)\nr, s = one & (x < y), tl.where(x < y, one, y < z)",
        "r, s = (x < y) + (y < z), (x < y) and not (y < z)",
        "r = x < y < z",
        "a = tl.load(xs + 2)\nb = tl.load(ys + 2)\nr, s = max(a, b), min(a, b)",
    ],
)
def test_operator(judge, statements):
    assert "same" in check(judge, statements, DTYPES).values()


def test_atomic_addition(judge):
    statements = "tl.atomic_add(xs + i, y, i % 3 > 0, sem='relaxed')\nr = tl.load(xs + i)"
    check(judge, statements, [*WIDE, "i32", "i64"], ["same"])
    check(judge, statements, ["fp16", "bf16"], ["same", "limit"])


@pytest.mark.parametrize(
    "types", ["float16 bfloat16 float32", "float64 int1 uint8", "int16 int32 int64"]
)
def test_conversion(judge, types):
    casts = ", ".join(f"x.to(tl.{name})" for name in types.split())
    check(judge, f"r, s, t = {casts}", DTYPES, ["same"])


def test_conversion_of_float8(judge):
    check(judge, "r, s = x.to(tl.float8e5), x.to(tl.float8e4nv)", FLOATS[:3], ["same"])
    check(judge, "r, s = x.to(tl.float32), x.to(tl.float16)", ["fp8e5", "fp8e4nv"], ["same"])


@pytest.mark.parametrize("loop", ["range(-7, 3, 2)", "tl.range(0, 3)", "tl.static_range(-7, 3, 2)"])
def test_a_loop_counts_as_compiled(judge, loop):
    statements = f"s = x.to(tl.int32)\nfor n in {loop}:\n    s += x * (n // 4) + n % 4\nr = s"
    check(judge, statements, ["i8", "i32"], ["same"])


@pytest.mark.parametrize(
    "source",
    [
        "v = x",
        "v = x * 2",
        # What libdevice returns equals tl.float32 and is another object, in the compiler too.
        "v = libdevice.trunc(x)",
        # A loop keeps the type that went in, and a function the one of its first call.
        "v = x\nfor n in range(2):\n    v = libdevice.trunc(v)",
        "u = triton_helpers.maximum(libdevice.trunc(x), y)\nv = triton_helpers.maximum(x, u)",
    ],
)
def test_signbit_takes_the_branch_that_it_takes_when_compiled(judge, source):
    graph = types.SimpleNamespace(get_current_device_or_throw=lambda: torch.device("cuda"))
    with V.set_graph_handler(graph):
        statements = f"{source}\nr = {TritonOverrides.signbit('v')}"
    check(judge, statements, WIDE, ["same"])


def test_the_sign_of_a_negative_zero_is_no_finding(tmp_path):
    for name, call in {"plain": "clone.default(x)", "glu": "glu.default(x, 0)"}.items():
        source = f"input x: float32[2, 5] among=[-0.0]\ny = aten.{call}\n"
        program = tmp_path / f"{name}.sfz"
        program.write_text(f"stridefuzz program 3\n{source}z = aten.signbit.default(y)\noutput z")
    options = ("--pipeline", "triton", "--shapes", "static", "--device", "cpu")
    done = stridefuzz("replay", tmp_path, *options)
    assert done.stdout.endswith("ok: 2\n") and "refuses" not in done.stdout, done.stdout
