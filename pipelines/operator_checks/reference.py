"""The function that an operator's author has given to stridefuzz.register_operator."""

from typing import Any

from stridefuzz import registry


def checked(op: Any, given: Any) -> Any:
    defaults = {x.name: x.default_value for x in op._schema.arguments}
    keywords = {x.name for x in op._schema.arguments if x.kwarg_only}
    values = {**defaults, **given}
    positional = [x for name, x in values.items() if name not in keywords]
    return (registry.reference_of(op) or op)(*positional, **{x: values[x] for x in keywords})
