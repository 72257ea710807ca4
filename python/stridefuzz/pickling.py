"""Saves a function, a module or tensors for another process. Layouts and aliasing are kept."""

from __future__ import annotations

import importlib
import sys
import types
from typing import Any

import cloudpickle
import torch
from torch._library.custom_ops import CustomOpDef

from stridefuzz.operators import operator_named


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """PyTorch's operators, and its modules of special types, go by name."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CustomOpDef):
            value = value._opoverload
        if isinstance(value, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return operator_named, (str(value),)
        if isinstance(value, torch._ops._OpNamespace):
            return operator_named, (value.name,)
        if isinstance(value, types.ModuleType) and sys.modules.get(value.__name__) is value:
            return importlib.import_module, (value.__name__,)
        return super().reducer_override(value)


def save(value: Any, path: str) -> None:
    torch.save(value, path, pickle_module=sys.modules[__name__])
