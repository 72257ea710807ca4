"""Eager, with each result's values taken from a second call on contiguous operands."""

from typing import Any

import holes as hole
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten
from torch.utils._pytree import tree_map_only

if not hole.one_operator:

    def has_rule(op: Any) -> bool:
        schema = op._schema
        if op.namespace == "aten" and any(x.name == "storage_offset" for x in schema.arguments):
            return False  # Its values are meant to depend on the layout.
        if {torch.Tag.inplace_view, torch.Tag.nondeterministic_seeded} & set(op.tags):
            return not any(x.alias_info for x in schema.arguments)
        writes_its_result = [x.alias_info and x.alias_info.is_write for x in schema.returns]
        return writes_its_result == [True] or not any(x.alias_info for x in schema.arguments)


def contiguous(x: Any) -> Any:
    return x.clone(memory_format=torch.contiguous_format)


class Contiguous(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if hole.one_operator:
            if op is not hole.operator:
                return op(*args, **(kwargs or {}))
        else:
            if op is torch.ops.aten._efficientzerotensor.default:
                op = torch.ops.aten.zeros.default  # Under a mode, a kernel may crash on the other.
            if not has_rule(op):
                return op(*args, **(kwargs or {}))
        a, k = tree_map_only(torch.Tensor, contiguous, (args, kwargs or {}))
        result = op(*args, **(kwargs or {}))  # Later views depend on its layout.
        for x, y in zip(tree_flatten(result)[0], tree_flatten(op(*a, **k))[0]):
            is_writable = torch.is_tensor(x) and torch._debug_has_internal_overlap(x) != 1
            if is_writable and torch.is_tensor(y) and x.shape == y.shape:
                x.copy_(y)
        return result


def run(observe: Any, program: Any, inputs: Any) -> Any:
    with Contiguous():
        return observe(program, hole.inputs)
