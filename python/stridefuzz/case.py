"""The functions that a program's Python source defines."""

from __future__ import annotations

import sys
import types
from dataclasses import dataclass
from typing import Any, Callable, Sequence

from torch import Tensor

Function = Callable[..., Any]
MODULE_NAME = "stridefuzz_case"


@dataclass(frozen=True)
class Case:
    program: Function
    make_inputs: Callable[[], Sequence[Sequence[Tensor]]]
    make_tangents: Function | None = None

    @staticmethod
    def from_source(source: str) -> Case:
        # Dynamo imports the module that a function says it is from.
        module = sys.modules[MODULE_NAME] = types.ModuleType(MODULE_NAME)
        exec(compile("import torch\n" + source, "<program>", "exec"), vars(module))
        return Case(module.program, module.make_inputs, getattr(module, "make_tangents", None))


def as_list(result: Any) -> list[Any]:
    """The results of a call or a program, with lists flattened."""
    if isinstance(result, (tuple, list)):
        return [item for part in result for item in as_list(part)]
    return [result]
