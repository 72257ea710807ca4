"""Runs a function of Triton's as Python, with the meaning that Triton's compiler gives it."""

import ast
import functools
import inspect
import types
from typing import Any, Callable, Dict, List, Set, Tuple

import triton.language as tl
from triton._C.libtriton import ir as mlir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.compiler.code_generator import CodeGenerator
from triton.runtime import interpreter

from .arithmetic import as_triton
from .basics import SimulatorLimit, patched

MOST_TURNS = 10_000
Place = Tuple[str, int, int]  # A function's source, a line and a column.
# What the compiler has made of each `is` in the running kernel.
IDENTITIES: Dict[Place, Set[bool]] = {}


def run_front_end(jitted: Any, signature: Any, constants: Any) -> Dict[Place, Set[bool]]:
    """Raises if the compiler refuses the kernel's types. Returns what it makes of each `is`."""
    answers: Dict[Place, Set[bool]] = {}
    usual = CodeGenerator.visit_Compare

    def visit_compare(generator: Any, node: Any) -> Any:
        result = usual(generator, node)
        if isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            place = (generator.jit_fn.src, node.lineno, node.col_offset)
            answers.setdefault(place, set()).add(bool(result))
        return result

    target, context = GPUTarget("cuda", 90, 32), mlir.context()
    compiler = make_backend(target)
    options = compiler.parse_options(
        dict(debug=True, sanitize_overflow=False, enable_fp_fusion=True)
    )
    mlir.load_dialects(context)
    compiler.load_dialects(context)
    make_ir = ASTSource(jitted, signature, constants).make_ir
    first = [target] if "target" in inspect.signature(make_ir).parameters else []
    functions = compiler.get_codegen_implementation(options)
    with patched({CodeGenerator: {"visit_Compare": visit_compare}}):
        make_ir(*first, options, functions, compiler.get_module_map(), context)
    return answers


def as_compiled(place: Place) -> bool:
    """Which equal dtypes are one object depends on the compiler's caches and loops."""
    if len(IDENTITIES[place]) > 1:
        raise SimulatorLimit("an `is` has several answers in one kernel")
    return True in IDENTITIES[place]


def assigned(value: Any) -> Any:
    return interpreter.interpreter_semantic.to_tensor(value, False)


def holds(condition: Any) -> bool:
    return bool(condition.handle.data.item() if isinstance(condition, tl.tensor) else condition)


def negated(value: Any) -> Any:
    return value == 0 if isinstance(value, tl.tensor) else not value


def joined(is_and: bool, *operands: Callable[[], Any]) -> Any:
    """Only a constant cuts `and` and `or` short."""
    tensors: List[Any] = []
    for operand in operands:
        value = operand()
        if isinstance(value, tl.tensor):
            tensors.append(value)
        elif bool(value) != is_and:
            return value
    if not tensors:
        return value
    return functools.reduce(lambda x, y: x.logical_and(y) if is_and else x.logical_or(y), tensors)


def turns(condition: Callable[[], Any]) -> Any:
    for _ in range(MOST_TURNS):
        if not holds(condition()):
            return
        yield
    raise SimulatorLimit("a block waits for another, and here they run one after the other")


def counted(*bounds: Any, **hints: Any) -> Any:
    """A loop's counter is a tensor, so it divides as in C, and can overflow."""
    bounds += (hints["step"],) if "step" in hints else ()
    dtypes = [assigned(x).dtype for x in (*bounds, 0)]
    dtype = functools.reduce(interpreter.interpreter_semantic.integer_promote_impl, dtypes)
    return (as_triton([i], dtype, False) for i in range(*bounds))


def extreme(name: str, *values: Any) -> Any:
    if any(isinstance(x, tl.tensor) for x in values):
        return functools.reduce(getattr(tl, f"{name}imum"), values)
    return max(values) if name == "max" else min(values)


def call_of(helper: Any, *arguments: Any) -> Any:
    name = ast.Attribute(ast.Name("__language__", ast.Load()), helper.__name__, ast.Load())
    return ast.Call(name, list(arguments), [])


def deferred(expression: Any) -> Any:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), expression)


class Rewriter(ast.NodeTransformer):
    def __init__(self, source: str) -> None:
        self.source = source

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            links = zip([node.left, *node.comparators], node.ops, node.comparators)
            node = ast.BoolOp(ast.And(), [ast.Compare(x, [op], [y]) for x, op, y in links])
        self.generic_visit(node)
        if isinstance(node, ast.Assign):
            node.value = call_of(assigned, node.value)
        elif isinstance(node, (ast.If, ast.IfExp)):
            node.test = call_of(holds, node.test)
        elif isinstance(node, ast.While):
            loop = call_of(turns, deferred(node.test))
            return ast.For(ast.Name("__turn__", ast.Store()), loop, node.body, [])
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("range", "tl.range"):
            node.func = call_of(counted).func
        elif isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
            if ast.unparse(node.comparators[0]) != "None":
                place: Any = (self.source, node.lineno, node.col_offset)
                return call_of(as_compiled, ast.Constant(place))
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return call_of(negated, node.operand)
        elif isinstance(node, ast.BoolOp):
            is_and = ast.Constant(isinstance(node.op, ast.And))
            return call_of(joined, is_and, *map(deferred, node.values))
        return node


@functools.lru_cache(maxsize=None)
def as_python(function: Any, source: str) -> Any:
    helpers = {
        x.__name__: x for x in (assigned, holds, negated, joined, turns, counted, as_compiled)
    }
    names: Dict[str, Any] = {
        **{name: functools.partial(extreme, name) for name in ("min", "max")},
        **function.__globals__,
        "__language__": types.SimpleNamespace(**helpers),
    }
    tree = ast.fix_missing_locations(Rewriter(source).visit(ast.parse(source)))
    defined: Dict[str, Any] = {}
    exec(compile(tree, f"<{function.__name__}>", "exec"), names, defined)
    return defined.popitem()[1]


def interpret(jitted: Any, *arguments: Any, **keywords: Any) -> Any:
    return as_python(jitted.fn, jitted.src)(*arguments, **keywords)
