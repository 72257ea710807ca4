"""Each functional operator replaced by its registered decomposition, one level deep."""

from typing import Any

import holes as hole
import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

if not hole.one_operator:

    def has_rule(op: Any) -> bool:
        return op in decomposition_table and not any(x.alias_info for x in op._schema.arguments)


class Decompose(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if hole.one_operator:
            rule = decomposition_table.get(op, op) if op is hole.operator else op
        else:
            rule = decomposition_table[op] if has_rule(op) else op
            if op is torch.ops.aten._efficientzerotensor.default:
                rule = torch.ops.aten.zeros.default  # Under a mode, kernels crash on the other.
        if hole.is_short:
            return rule(*args, **(kwargs or {}))
        else:
            result = rule(*args, **(kwargs or {}))
            return op(*args, **(kwargs or {})) if result is NotImplemented else result


def run(observe: Any, program: Any, inputs: Any) -> Any:
    with Decompose():
        return observe(program, hole.inputs)
