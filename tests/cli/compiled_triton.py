"""What Triton's compiler makes of a kernel for an H100, evaluated with no part of the simulator.

The kernel's IR is run operation by operation on raw bits. A call of `__nv_*` runs NVIDIA's own
libdevice, whose bitcode Clang compiles for the CPU.
"""

import ctypes
import functools
import inspect
import operator
import re
import subprocess
from pathlib import Path

import numpy as np
import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend

H100 = GPUTarget("cuda", 90, 32)
BACKEND = make_backend(H100)
OPTIONS = BACKEND.parse_options(dict(debug=True, sanitize_overflow=False, enable_fp_fusion=True))
LIBM = ctypes.CDLL("libm.so.6")


def compiled(kernel, signature):
    """The kernel's Triton IR, after the passes that inline and simplify it."""
    context = ir.context()
    ir.load_dialects(context)
    BACKEND.load_dialects(context)
    make_ir = ASTSource(kernel, signature).make_ir
    target = [H100] if "target" in inspect.signature(make_ir).parameters else []
    functions = BACKEND.get_codegen_implementation(OPTIONS)
    module = make_ir(*target, OPTIONS, functions, BACKEND.get_module_map(), context)
    stages = {}
    BACKEND.add_stages(stages, OPTIONS, triton.backends.compiler.Language.TRITON)
    return stages["ttir"](module, {}).str_nodebug()


INSTRUCTIONS = {
    **{name: f"std::{name}(a)" for name in ("floor", "ceil", "trunc", "fabs", "sqrt")},
    **{name: f"std::{name}(a)" for name in ("sin", "cos", "tanh")},
    **{name: "a" for name in ("d2f", "i2d", "i2f", "ll2f", "ll2d")},
    **{name: "saturated<i32>(a)" for name in ("d2i", "f2i")},
    **{name: "saturated<i64>(a)" for name in ("d2ll", "f2ll")},
    "ui2d": "uint32_t(a)",
    "ui2f": "uint32_t(a)",
    "round": "std::nearbyint(a)",  # It is cvt.rni.
    "add": "a + b",
    "sub": "a - b",
    "mul": "a * b",
    "div": "a / b",
    "fma": "std::fma(a, b, c)",
    "fmin": "std::fmin(a, b)",
    "fmax": "std::fmax(a, b)",
    "rcp": "1 / a",
    "rsqrt": "1 / std::sqrt(double(a))",
    "ex2": "std::exp2(a)",
    "lg2": "std::log2(a)",
    "saturate": "std::fmin(std::fmax(a, 0), 1)",
    "d2i_lo": "bits<i64>(a)",
    "d2i_hi": "bits<i64>(a) >> 32",
    "lohi": "bits<double>(uint64_t(b) << 32 | uint32_t(a))",
}
ROUNDINGS = {"rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}


def build_libdevice(folder):
    """Subnormal numbers are not flushed. An instruction that is not written here aborts."""
    bitcode = dict(OPTIONS.extern_libs)["libdevice"]
    listing = ["clang++", "-w", "-S", "-emit-llvm", "-target", "nvptx64", "-x", "ir", bitcode]
    text = subprocess.run([*listing, "-o-"], check=True, capture_output=True, text=True).stdout
    declared = {}

    def as_call(found):
        result, callee, arguments = found.groups()
        kinds = [x.split()[0] for x in arguments.split(",")]
        if "{" in result:
            name = re.findall(r"(add|sub|mul|mad)\.", callee)[0] + "_" + kinds[0][1:]
        else:
            name = re.search(r'(?:nvvm\.|")([\w.]+)', callee)[1].replace(".", "_")
        declared[name] = (result, kinds)
        return f"call {result} @ptx_{name}({arguments})"

    text = re.sub(r"^(target |declare .*@llvm\.nvvm\.).*", "", text, flags=re.M)
    text = re.sub(
        r'call (?:signext )?(\w+|{.*?}) (@llvm\.nvvm\.[\w.]+|asm .*")\((.*?)\)', as_call, text
    )
    source = Path(__file__).with_name("ptx_instructions.cpp").read_text()
    for name, (result, kinds) in declared.items():
        text += f"declare {result} @ptx_{name}({', '.join(kinds)})\n"
        if "{" not in result:
            words = name.split("_")
            value = INSTRUCTIONS.get(name, INSTRUCTIONS.get(words[0], "(std::abort(), 0)"))
            mode = next((ROUNDINGS[x] for x in words if x in ROUNDINGS), "FE_TONEAREST")
            parameters = ", ".join(map(" ".join, zip(kinds, "abc")))
            source += f'extern "C" {result} ptx_{name}({parameters})'
            source += f"{{ Rounding mode({mode}); return {value}; }}\n"
    (folder / "libdevice.ll").write_text(text.replace("alwaysinline", ""))
    (folder / "ptx.cpp").write_text(source)
    build = ["clang++", "-w", "-shared", "-fPIC", "-frounding-math", "libdevice.ll", "ptx.cpp"]
    subprocess.run([*build, "-o", "libdevice.so"], check=True, cwd=folder)
    return ctypes.CDLL(str(folder / "libdevice.so"))


# The bits of the exponent and of the fraction.
SMALL_FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f8E5M2": (5, 2), "f8E4M3FN": (4, 3)}
C_TYPES = {"f32": ctypes.c_float, "f64": ctypes.c_double}
C_TYPES.update(i32=ctypes.c_int32, i64=ctypes.c_int64)


def width(kind):
    return 64 if "ptr" in kind else int(re.search(r"\d+", kind)[0])


@functools.cache
def magnitudes(kind):
    """The finite ones by their bits, and then the next, which overflows."""
    exponent_bits, fraction_bits = SMALL_FLOATS[kind]
    count = 127 if kind == "f8E4M3FN" else (2**exponent_bits - 1) << fraction_bits
    exponent, fraction = np.divmod(np.arange(count + 1), 2**fraction_bits)
    scale = np.maximum(exponent, 1) - 2 ** (exponent_bits - 1) + 1
    return np.ldexp((exponent > 0) + fraction / 2**fraction_bits, scale)


def decoded(bits, kind):
    """As float64, or as int64 with the sign extended."""
    bits, size = np.asarray(bits, np.uint64), width(kind)
    if kind[0] == "i":
        return np.asarray(bits << np.uint64(64 - size)).view(np.int64) >> (64 - size)
    if kind not in SMALL_FLOATS:
        return bits.astype(f"uint{size}").view(f"float{size}").astype(np.float64)
    sign, code = np.divmod(bits.astype(np.int64), 2 ** (size - 1))
    table = [*magnitudes(kind)[:-1], np.nan if kind == "f8E4M3FN" else np.inf, np.nan]
    return np.copysign(np.take(table, code, mode="clip"), 0.5 - sign)


def encoded(values, kind):
    """Rounds to the nearest, or the even. Conversions to 8 bits are `cvt.rn.satfinite`."""
    values, size = np.asarray(values), width(kind)
    if kind[0] in "i!":
        return values.astype(np.uint64) & np.uint64(2**size - 1)
    if kind not in SMALL_FLOATS:
        return values.astype(f"float{size}").view(f"uint{size}").astype(np.uint64)
    table, values = magnitudes(kind), values.astype(np.float64)
    middles = (table[1:] + table[:-1]) / 2
    below, above = (np.searchsorted(middles, abs(values), side) for side in ("left", "right"))
    code = np.minimum(np.where(below % 2, above, below), len(table) - 1 - (size == 8))
    code = np.where(np.isnan(values), 2 ** (size - 1) - 1, code)
    return (code + np.signbit(values) * 2 ** (size - 1)).astype(np.uint64)


def c_call(function, result, kinds, operands):
    function.restype, function.argtypes = C_TYPES[result], [C_TYPES[x] for x in kinds]
    return np.array(np.frompyfunc(function, len(kinds), 1)(*operands), function.restype)


def ordered(pick, is_maximum):
    """PTX puts -0 below +0."""
    return lambda a, b: np.where(a == b, np.where(np.signbit(a) == is_maximum, b, a), pick(a, b))


ON_BITS = dict(addi=np.add, subi=np.subtract, muli=np.multiply, minui=np.minimum, maxui=np.maximum)
ON_BITS.update(andi=np.bitwise_and, ori=np.bitwise_or, xori=np.bitwise_xor, select=np.where)
ON_BITS.update({name: np.asarray for name in ("bitcast", "extui", "trunci")})
ON_NUMBERS = dict(addf=np.add, subf=np.subtract, mulf=np.multiply, divf=np.divide, remf=np.fmod)
ON_NUMBERS.update(negf=np.negative, absf=np.abs, absi=np.abs, minsi=np.minimum, maxsi=np.maximum)
ON_NUMBERS.update(maximumf=ordered(np.maximum, True), minimumf=ordered(np.minimum, False))
ON_NUMBERS.update(maxnumf=ordered(np.fmax, True), minnumf=ordered(np.fmin, False))
ON_NUMBERS.update(precise_divf=np.divide, precise_sqrt=np.sqrt, floor=np.floor, ceil=np.ceil)
ON_NUMBERS.update({x: np.asarray for x in ("extsi", "extf", "truncf", "fp_to_fp", "sitofp")})
APPROXIMATE = {name: getattr(np, name) for name in ("exp", "exp2", "log", "log2", "sin", "cos")}
APPROXIMATE.update(sqrt=np.sqrt, rsqrt=lambda x: 1 / np.sqrt(x))


class Operation:
    def __init__(self, line):
        results, self.name, self.text = re.match(r'(?:(%[^=]*) = )?"?([\w.]+)(.*)', line).groups()
        self.results = results.split(", ") if results else []
        if results and ":" in results:
            name, count = results.split(":")
            self.results = [f"{name}#{i}" for i in range(int(count))]
        self.operands = re.findall(r"%[\w#.$-]+", self.text)
        self.regions = []
        spelled = self.text.rpartition(" : ")[2]
        types = re.findall(r"((?:\d+x)*)(!tt\.ptr<\w+|b?f\d\w*|i\d+)", spelled)
        self.kinds = [kind for _, kind in types] or ["i1"]
        self.shape = tuple(map(int, types[-1][0].split("x")[:-1])) if types else ()

    def number(self, attribute):
        return int(re.search(rf"{attribute} = (-?\d+)", self.text)[1])


def parsed(text):
    """The kernel's function, as an operation whose regions are lists of operations."""
    nest = [[]]
    for line in map(str.strip, text.strip().splitlines()):
        if line.startswith("}"):
            nest.pop()
        else:
            nest[-1].append(Operation(line.lstrip("^")))
        if line.endswith("{"):
            nest[-1][-1].regions.append([])
            nest.append(nest[-1][-1].regions[-1])
    ((function,),) = nest[0][0].regions
    return function


class Evaluation:
    """Runs a kernel whose parameters are pointers to the byte arrays `buffers`.

    What the IR leaves undefined, such as a division by zero, is `filler`.
    """

    def __init__(self, function, buffers, libdevice, blocks, filler):
        self.libdevice, self.filler, self.blocks = libdevice, np.uint64(filler), blocks
        self.memory = np.concatenate(buffers)
        self.symbols, self.is_exact, self.is_defined = set(), True, True
        starts = np.cumsum([0, *map(len, buffers)]).astype(np.uint64)
        for block in range(blocks):
            self.block, self.values = block, dict(zip(function.operands, starts))
            with np.errstate(all="ignore"):
                self.run(function.regions[0])
        self.buffers = np.split(self.memory, starts[1:-1].astype(int))

    def run(self, region, arguments=()):
        for op in region:
            if op.name == "bb0":
                self.values.update(zip(op.operands, arguments))
                continue
            operands = [self.values.get(x) for x in op.operands]
            if op.name.endswith(("yield", "return", "condition")):
                return operands
            results = self.evaluate(op, op.name.partition(".")[2], operands)
            self.values.update(zip(op.results, results if type(results) is list else [results]))
        return []

    def unless(self, is_undefined, values, kind):
        self.is_defined &= not np.any(is_undefined)
        return encoded(np.where(is_undefined, self.filler, encoded(values, kind)), kind)

    def evaluate(self, op, name, operands):
        kind = op.kinds[-1]
        if hasattr(self, f"on_{name}"):
            return getattr(self, f"on_{name}")(op, *operands)
        if name in ON_BITS:
            return encoded(ON_BITS[name](*operands), f"i{width(kind)}")
        numbers = [decoded(x, op.kinds[0]) for x in operands]
        if name in ON_NUMBERS or name in APPROXIMATE:
            self.is_exact &= name not in APPROXIMATE
            return encoded({**ON_NUMBERS, **APPROXIMATE}[name](*numbers), kind)
        if name in ("cmpi", "cmpf"):
            predicate = op.text.split()[0].rstrip(",")
            a, b = operands if name == "cmpi" and predicate[0] != "s" else numbers
            holds = getattr(operator, predicate[-2:])(a, b)
            is_unordered = (a != a) | (b != b)
            return encoded(np.where(is_unordered, predicate[0] == "u", holds), "i1")
        size = width(kind)
        if name in ("fptosi", "fptoui"):
            least, whole = -(2 ** (size - 1)) * (name == "fptosi"), np.trunc(numbers[0])
            fits = (whole >= least) & (whole < float(least + 2**size))
            return self.unless(~fits, whole.astype(np.int64 if least else np.uint64), kind)
        a, b = numbers if name.endswith("si") else operands
        if name in ("shli", "shrui", "shrsi"):
            return self.unless(operands[1] >= size, a << b if name == "shli" else a >> b, kind)
        assert name in ("divsi", "divui", "remsi", "remui"), f"no meaning is given to {op.name}"
        overflows = (b == -1) & (a == -(2 ** (size - 1)))
        rest = np.fmod(a, b)
        return self.unless((b == 0) | overflows, rest if "rem" in name else (a - rest) // b, kind)

    def on_constant(self, op):
        kind, word = op.kinds[-1], re.match(r" (?:dense<)?([^ >]+)", op.text)[1]
        if kind[0] == "i" or word.startswith("0x"):
            bits = int({"true": "1", "false": "0"}.get(word, word), 0) % 2 ** width(kind)
        else:
            bits = encoded(float(word), kind)
        return np.full(op.shape, bits, np.uint64)

    def on_uitofp(self, op, x):
        return encoded(x, op.kinds[-1])

    def on_mulhiui(self, op, a, b):
        return np.array(np.array(a, object) * np.array(b, object) >> width(op.kinds[0]), np.uint64)

    def on_fma(self, op, *operands):
        kind = op.kinds[0]
        function, wide = (LIBM.fmaf, "f32") if kind == "f32" else (LIBM.fma, "f64")
        numbers = [decoded(x, kind) for x in operands]
        return encoded(c_call(function, wide, [wide] * 3, numbers), kind)

    def on_extern_elementwise(self, op, *operands):
        symbol = re.search(r'symbol = "(\w+)"', op.text)[1]
        self.symbols.add(symbol)
        self.is_exact = False
        *kinds, result = op.kinds
        numbers = list(map(decoded, operands, kinds))
        return encoded(c_call(self.libdevice[symbol], result, kinds, numbers), result)

    def on_get_program_id(self, op):
        return np.uint64(self.block if op.text.split()[0] == "x" else 0)

    def on_get_num_programs(self, op):
        return np.uint64(self.blocks if op.text.split()[0] == "x" else 1)

    def on_make_range(self, op):
        return np.arange(op.number("start"), op.number("end"), dtype=np.uint64)

    def on_broadcast(self, op, x):
        return np.broadcast_to(x, op.shape)

    def on_reshape(self, op, x):
        return np.reshape(x, op.shape)

    on_splat, on_expand_dims = on_broadcast, on_reshape

    def on_join(self, op, a, b):
        return np.stack([a, b], -1)

    def on_split(self, op, x):
        return [x[..., 0], x[..., 1]]

    def on_barrier(self, op):
        return []

    def on_assert(self, op, condition):
        assert np.all(condition), op.text

    def on_addptr(self, op, pointers, offsets):
        step = max(width(op.kinds[0].partition("<")[2]) // 8, 1)
        return pointers + (decoded(offsets, op.kinds[1]) * step).astype(np.uint64)

    def cells(self, op):
        size = width(op.kinds[0].partition("<")[2])
        return self.memory.view(f"uint{size}"), np.uint64(size // 8)

    def on_load(self, op, pointers, mask=True, other=None):
        cells, size = self.cells(op)
        loaded = cells[np.where(mask, pointers // size, 0)].astype(np.uint64)
        if other is None:
            return self.unless(np.logical_not(mask), loaded, f"i{size * 8}")
        return np.where(mask, loaded, other)

    def on_store(self, op, pointers, values, mask=True):
        cells, size = self.cells(op)
        mask = np.broadcast_to(mask, np.shape(pointers)).astype(bool)
        cells[np.asarray(pointers // size)[mask]] = np.asarray(values)[mask]

    def on_atomic_rmw(self, op, pointers, values, mask):
        name, kind = op.text.split()[0].rstrip(","), op.kinds[-1]
        olds = []
        for pointer, value, is_on in np.broadcast(pointers, values, mask):
            olds.append(self.on_load(op, pointer))
            if name == "fadd":
                value = encoded(decoded(olds[-1], kind) + decoded(value, kind), kind)
            elif name != "exch":
                value = encoded(ON_BITS[f"{name}i"](olds[-1], value), kind)
            self.on_store(op, pointer, value, is_on)
        return np.reshape(olds, op.shape)

    def on_reduce(self, op, *operands):
        """The order is the compiler's to choose. Here it is by pairs, as a warp does it."""
        rows = [np.moveaxis(x, op.number("axis"), 0) for x in operands]
        while len(rows[0]) > 1:
            rows = self.run(op.regions[0], [x[start::2] for start in (0, 1) for x in rows])
        return [x[0] for x in rows]

    def on_scan(self, op, *operands):
        rows = list(zip(*(np.moveaxis(x, op.number("axis"), 0) for x in operands)))
        for i in range(1, len(rows)):
            rows[i] = self.run(op.regions[0], [*rows[i - 1], *rows[i]])
        return [np.stack(x, op.number("axis")) for x in zip(*rows)]

    def on_if(self, op, condition):
        return self.run([*op.regions, []][0 if condition else 1])

    def on_while(self, op, *operands):
        carried = operands[1::2]
        while True:
            self.values.update(zip(op.operands[::2], carried))
            goes_on, *carried = self.run(op.regions[0])
            if not goes_on:
                return carried
            carried = self.run(op.regions[1], carried)

    def on_for(self, op, _, start, stop, step, *operands):
        carried, kind = list(operands[1::2]), op.kinds[-1]
        for i in range(*(int(decoded(x, kind)) for x in (start, stop, step))):
            self.values.update(zip(op.operands[::2][2:], carried))
            self.values[op.operands[0]] = encoded(i, kind)
            carried = self.run(op.regions[0])
        return carried
