"""What torch.compile has returned, taken apart."""

from __future__ import annotations

import sys
import types
from typing import Any


def context_of(function: Any) -> Any:
    """Dynamo's settings for a function that torch.compile has made. None for anything else."""
    dynamo = sys.modules.get("torch._dynamo.eval_frame")
    if not dynamo or type(function) is not types.FunctionType:
        return None
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        is_candidate = name == "self" and "_torchdynamo_orig_callable" in vars(function)
        if is_candidate and isinstance(cell.cell_contents, dynamo.OptimizeContext):
            return cell.cell_contents
    return None


def is_compiled_module(value: Any) -> bool:
    dynamo = sys.modules.get("torch._dynamo.eval_frame")
    return bool(dynamo and issubclass(type(value), dynamo.OptimizedModule))


def uncompiled(value: Any) -> Any:
    if is_compiled_module(value):
        return uncompiled(value._orig_mod)
    if context_of(value):
        original = value._torchdynamo_orig_callable
        # Dynamo gives a callable that it would skip a frame of its own.
        is_framed = (
            getattr(original, "__globals__", {}).get("__name__") == "torch._dynamo.external_utils"
        )
        return uncompiled(original.__wrapped__ if is_framed else original)
    return value
