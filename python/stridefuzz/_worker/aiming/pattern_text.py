"""A pattern's tree as a program, with an input for each argument that it leaves open.

generators/patterns.h names the kinds of those holes.
"""

from __future__ import annotations

import contextlib
import operator
from typing import Any

import torch

from stridefuzz._worker.importing.spelling import NEEDLESS_KEYWORDS, Name, arguments_text
from stridefuzz._worker.operators.operator_facts import traits_of

HOLES = {
    "Tensor": "tensor",
    "List[Tensor]": "tensors",
    "int": "integer",
    "List[int]": "integers",
    "number": "number",
    "float": "number",
    "bool": "boolean",
}
UNSAFE_TRAITS = {"writes", "uninitialised", "backward_kernel", "observes_layout"}
RESULTS_IN_LIST = 2
MOST_CHOICES = 3


class NoProgram(Exception):
    """It is of Python functions, of a vendor's library, or of operators with no one result."""


def is_usable(op: Any) -> bool:
    return (
        isinstance(op, torch._ops.OpOverload)
        and op.namespace == "aten"
        and torch._C._dispatch_has_kernel(op.name())
        and torch.Tag.nondeterministic_seeded not in op.tags
        and not traits_of(op) & UNSAFE_TRAITS
    )


def hole_for(argument: Any) -> str:
    kind = argument.real_type
    kind = kind.getElementType() if kind.kind() == "OptionalType" else kind
    if kind.kind() == "ScalarTypeType":
        return "dtype"
    if str(kind) == "Tensor" and argument.name == "index":
        return "index"
    if str(kind) not in HOLES:
        raise NoProgram
    return HOLES[str(kind)]


class Writer:
    """`choice` picks among the operators that a node allows."""

    def __init__(self, choice: int) -> None:
        from torch._inductor import pattern_matcher

        self.matcher: Any = pattern_matcher
        self.choice = choice
        self.holes: dict[str, str] = {}
        self.statements: list[str] = []
        self.known: dict[object, Any] = {}

    def hole(self, key: object, kind: str) -> Name:
        if key not in self.known:
            self.known[key] = Name(f"h{len(self.holes)}")
            self.holes[self.known[key]] = kind
        return Name(self.known[key])

    def value(self, node: Any, argument: Any = None) -> Any:
        matcher = self.matcher
        if isinstance(node, (list, tuple)):
            return [self.value(x, None if hole_for(argument) == "tensors" else int) for x in node]
        if isinstance(node, matcher.ListOf):
            inner = node.pattern
            is_part = operator.getitem in getattr(inner, "fns", ())
            return self.call(inner.args[0]) if is_part else [self.value(inner)] * RESULTS_IN_LIST
        if isinstance(node, (matcher.CallFunction, matcher.CallFunctionVarArgs)):
            return self.call(node)
        if hasattr(node, "dims"):
            return list(node.dims)
        if not isinstance(node, matcher.PatternExpr):
            return node
        kind = (
            "tensor" if argument is None else "integer" if argument is int else hole_for(argument)
        )
        return self.hole(getattr(node, "name", None) or object(), kind)

    def call(self, node: Any) -> Any:
        if id(node) not in self.known:
            self.known[id(node)] = self.new_call(node)
        return self.known[id(node)]

    def new_call(self, node: Any) -> Any:
        fns, given = getattr(node, "fns", ()), getattr(node, "args", None)
        if operator.getitem in fns and given:
            parts, index = self.call(given[0]), given[1] if isinstance(given[1], int) else 0
            if not isinstance(parts, list) or index >= len(parts):
                raise NoProgram
            return parts[index]
        # This is what a tracer makes of a cast.
        is_cast = torch.ops.prims.convert_element_type.default in fns
        first_overloads: dict[Any, Any] = {}
        for op in [torch.ops.aten.to.dtype] if is_cast else filter(is_usable, fns):
            first_overloads.setdefault(op.overloadpacket, op)
        ops = list(first_overloads.values())
        if not ops:
            raise NoProgram
        op = ops[self.choice % len(ops)]
        args, kwargs = self.arguments(op, given or (), getattr(node, "kwargs", {}))
        returns = op._schema.returns
        is_list = len(returns) == 1 and returns[0].type.kind() == "ListType"
        count = RESULTS_IN_LIST if is_list else len(returns)
        names = [Name(f"r{len(self.statements)}_{i}") for i in range(count)]
        self.statements.append(f"{', '.join(names)} = {op}({arguments_text(args, kwargs)})")
        return names[0] if count == 1 else names

    def arguments(self, op: Any, given: Any, by_name: dict[str, Any]) -> tuple[Any, Any]:
        schema = op._schema.arguments
        if len(given) > sum(not x.kwarg_only for x in schema):
            raise NoProgram
        args, kwargs = [self.value(x, argument) for x, argument in zip(given, schema)], {}
        for argument in schema[len(given) :]:
            name = argument.name
            if name == "device":
                kwargs[name] = Name(f"{self.hole('device', 'tensor')}.device")
            elif not argument.has_default_value() and not argument.kwarg_only:
                args.append(self.value(by_name.get(name, self.matcher.Arg()), argument))
            elif name in by_name and name not in NEEDLESS_KEYWORDS:
                kwargs[name] = self.value(by_name[name], argument)
        return args, kwargs


def options_for(its_pass: str) -> list[str]:
    from torch._inductor.fx_passes.split_cat import POST_GRAD_PATTERNS

    return [f"option post_grad_fusion_options.{its_pass}=True"] * (its_pass in POST_GRAD_PATTERNS)


def ways_to_write(pattern: Any, its_pass: str) -> list[dict[str, Any]]:
    ways = {}
    for choice in range(MOST_CHOICES):
        writer = Writer(choice)
        with contextlib.suppress(NoProgram):
            last = [writer.call(x) for x in getattr(pattern, "outputs", [pattern]) if x][-1]
            lines = [
                "stridefuzz program 1",
                *options_for(its_pass),
                *(f"input {name}: float32[]" for name in writer.holes),
                *writer.statements,
                f"output {last[0] if isinstance(last, list) else last}",
            ]
            ways["\n".join(lines)] = writer.holes
    return [{"program": text, "holes": holes} for text, holes in ways.items()]
