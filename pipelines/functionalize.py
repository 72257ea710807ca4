"""The program with each write replaced by a new value."""

from typing import Any

import holes as hole
import torch

traced = torch.func.functionalize(hole.program)


def run(observe: Any, program: Any, inputs: Any) -> Any:
    return observe(traced, hole.inputs)
