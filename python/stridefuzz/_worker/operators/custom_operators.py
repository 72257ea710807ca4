"""What the generator is told of a user's operators: their schemas, and examples of their calls."""

from __future__ import annotations

import inspect
import sys
from typing import Any, Iterator, Mapping

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only

from stridefuzz import registry
from stridefuzz._worker.importing.spelling import Name, arguments_text
from stridefuzz._worker.operators.operator_facts import parameter_of, registered_names, traits_of
from stridefuzz._worker.running.case import Function, as_list, load_file
from stridefuzz._worker.running.facts import kind_of_data
from stridefuzz._worker.running.tensors import Snapshot
from stridefuzz.operators import operator_named

MOST_CHOSEN_VALUES = 4096
MOST_OTHER_VALUES = 64


def words_in(constants: Any) -> Iterator[str]:
    for x in constants:
        if isinstance(x, str) and x.isidentifier():
            yield x
        elif isinstance(x, (tuple, frozenset)):
            yield from words_in(x)


def strings_of(op: Any) -> list[str]:
    """Those in its function, if that is in Python. A string argument is compared with some."""
    definitions = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    function = getattr(definitions.get(op.name()), "_init_fn", None)
    return (
        sorted(set(words_in(function.__code__.co_consts))) if inspect.isfunction(function) else []
    )


def schema_of(op: Any) -> dict[str, Any]:
    """Schema in generators/schemas.h."""
    parameters = []
    for argument in op._schema.arguments:
        parameters.append(parameter_of(argument))
        if parameters[-1]["type"] == "string":
            parameters[-1]["choices"] = [*strings_of(op), *filter(None, [argument.default_value])]
    is_needed = (x for x in parameters if not x["has_default"] and not x["is_optional"])
    unspelled = [x["name"] for x in is_needed if x["type"] == "other"]
    has_tensor = any("Tensor" in str(x.type) for x in (*op._schema.arguments, *op._schema.returns))
    obstacles = {
        f"no value can be drawn for its argument {', '.join(unspelled)}": unspelled,
        "it has no tensor for an operand or a result": not has_tensor,
        "it neither returns nor writes anything": not op._schema.returns
        and "writes" not in traits_of(op),
    }
    return {
        "parameters": parameters,
        "obstacle": next((why for why, holds in obstacles.items() if holds), ""),
        "is_random": torch.Tag.nondeterministic_seeded in op.tags,
        "is_custom": True,
    }


def schemas_in(namespaces: list[str]) -> dict[str, Any]:
    names = (name for name in registered_names() if name.partition(".")[0] in namespaces)
    return {name: schema_of(operator_named(name)) for name in names}


def chosen_values(x: Snapshot) -> list[float]:
    """Indices, boxes and the like must stay what they are. Any other numbers are drawn anew."""
    if x.values is None or x.values.is_complex() or x.values.numel() > MOST_CHOSEN_VALUES:
        return []
    numbers = x.values.double()
    are_round = bool((numbers * 8 % 1 == 0).all())
    are_few = numbers.numel() <= MOST_OTHER_VALUES and not x.metadata["requires_grad"]
    if not numbers.isfinite().all() or not (are_round or are_few):
        return []
    return [y if are_round else float(f"{y:.8g}") for y in numbers.flatten().tolist()]


class ExampleRecorder(TorchDispatchMode):
    """Makes an Example of fuzz/sources/custom_operators.cpp of each call of a custom operator."""

    def __init__(self) -> None:
        super().__init__()
        self.examples: list[dict[str, Any]] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.namespace == "aten":
            return op(*args, **(kwargs or {}))
        tensors = [x for x in tree_flatten((args, kwargs))[0] if isinstance(x, Tensor)]
        operands = list(filter(None, map(Snapshot.of, tensors)))
        names = (Name(f"x{i}") for i in range(len(tensors)))
        named = tree_map_only(Tensor, lambda _: next(names), (args, kwargs or {}))
        result = op(*args, **(kwargs or {}))
        results = ", ".join(f"v{i}" for i, _ in enumerate(as_list(result)))
        comma = "," if isinstance(result, (tuple, list)) else ""
        self.examples.append(
            {
                "op": str(op),
                "statement": f"{results}{comma} = {op}({arguments_text(*named)})",
                "operands": [{**x.metadata, **kind_of_data(x)} for x in operands],
                "values": list(map(chosen_values, operands)),
            }
        )
        return result


def examples_from(action: Function, *args: Any, **kwargs: Any) -> list[dict[str, Any]]:
    # Without autograd's keys, a composite operator reaches the recorder whole.
    recorder = ExampleRecorder()
    with torch._C._AutoDispatchBelowAutograd(), recorder:
        action(*args, **kwargs)
    return recorder.examples


def examples_in_case(path: str) -> list[dict[str, Any]]:
    names = load_file(path)
    return [
        x for inputs in names["make_inputs"]() for x in examples_from(names["program"], *inputs)
    ]


def registered_examples() -> dict[str, Any]:
    found = []
    for op, examples in registry.EXAMPLES.items():
        try:
            torch.manual_seed(0)
            for given in examples() if callable(examples) else examples:
                args = () if isinstance(given, Mapping) else given
                keywords = given if isinstance(given, Mapping) else {}
                found += examples_from(op, *([args] if torch.is_tensor(args) else args), **keywords)
        except Exception as error:
            said = f"{type(error).__name__}: {error}".partition("\n")[0]
            return {"error": f"an example of {op} raises {said}"}
    return {"examples": found}
