"""Eager, with a checked() that another source defines in place of each custom operator."""

from typing import Any

import holes as hole
import torch


class Checked(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(op, torch._ops.OpOverload) or op.namespace == "aten":
            return op(*args, **(kwargs or {}))
        names = [x.name for x in op._schema.arguments]
        return hole.checked(op, {**dict(zip(names, args)), **(kwargs or {})})


def run(observe: Any, program: Any, inputs: Any) -> Any:
    with Checked():
        return observe(program, hole.inputs)
