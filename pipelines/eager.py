"""Plain PyTorch, with which every pipeline is compared."""

from typing import Any

import holes as hole


def run(observe: Any, program: Any, inputs: Any) -> Any:
    return observe(program, hole.inputs)
