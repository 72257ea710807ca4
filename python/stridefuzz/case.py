"""The functions that a program's Python source defines."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Sequence

import torch
from torch import Tensor

Function = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    program: Function
    make_inputs: Callable[[], Sequence[Sequence[Tensor]]]
    make_tangents: Function | None = None

    @staticmethod
    def from_source(source: str) -> Case:
        scope: dict[str, Any] = {"torch": torch, "__name__": "stridefuzz_case"}
        exec(compile(source, "<program>", "exec"), scope)
        return Case(scope["program"], scope["make_inputs"], scope.get("make_tangents"))


def as_list(result: Any) -> list[Any]:
    """The results of a call or a program, with lists flattened."""
    if isinstance(result, (tuple, list)):
        return [item for part in result for item in as_list(part)]
    return [result]
