"""What a module that --import loads can tell stridefuzz. docs/operators.md and docs/backends.md."""

from __future__ import annotations

import re
from typing import Any, Callable, Mapping, Sequence, Union

Function = Callable[..., Any]
Examples = Sequence[Union[Sequence[Any], Mapping[str, Any]]]

EXPORTERS: dict[str, Function] = {}
# These two are by operator: one overload, or all of them.
EXAMPLES: dict[Any, Examples | Callable[[], Examples]] = {}
REFERENCES: dict[Any, Function] = {}


def register_exporter(name: str, exporter: Function) -> None:
    """Makes the pipeline exporter:NAME.

    `exporter` takes a torch.export.ExportedProgram, and returns a function of the same inputs.
    """
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        raise ValueError(f"an exporter's name has only letters, digits, _, . and -, not {name!r}")
    if not callable(exporter):
        raise TypeError(f"the exporter {name} must be a function")
    EXPORTERS[name] = exporter


def register_operator(
    op: Any,
    *,
    examples: Examples | Callable[[], Examples] | None = None,
    reference: Function | None = None,
) -> None:
    """Tells `run` and `sweep` more of a custom operator than its schema does.

    `op` is the operator, or a name such as "mine::rms". Each example is a tuple of arguments or a
    dict of keywords; with examples, only mutants of them are tried. `reference` takes the same
    arguments, and gives the results that the operator should.
    """
    # It imports PyTorch, which a pytest plugin should not.
    from stridefuzz.operators import operator_named

    op = operator_named(op.replace("::", ".")) if isinstance(op, str) else op
    op = getattr(op, "_opoverload", op)  # Of what torch.library.custom_op returns.
    if not hasattr(op, "overloadpacket") and not hasattr(op, "overloads"):
        raise TypeError(f"{op!r} is no operator of torch.ops")
    if reference is not None and not callable(reference):
        raise TypeError(f"the reference of {op} must be a function")
    if examples is not None:
        EXAMPLES[op] = examples
    if reference is not None:
        REFERENCES[op] = reference


def count() -> int:
    return len(EXPORTERS) + len(EXAMPLES) + len(REFERENCES)


def reference_of(op: Any) -> Function | None:
    return REFERENCES.get(op) or REFERENCES.get(op.overloadpacket)
