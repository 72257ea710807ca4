"""Saves a function, a module or tensors for another process. Layouts and aliasing are kept."""

from __future__ import annotations

import importlib
import marshal
import operator
import sys
import types
from typing import Any

import cloudpickle
import torch
from torch._library.custom_ops import CustomOpDef

from stridefuzz.compiled import uncompiled
from stridefuzz.operators import operator_named


class Holder(torch.nn.Module):
    """In place of DistributedDataParallel, whose other processes are gone."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)


def with_gradient(data: torch.Tensor, requires_grad: bool, gradient: torch.Tensor) -> Any:
    parameter = torch.nn.Parameter(data, requires_grad)
    parameter.grad = gradient
    return parameter


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Operators and Python modules go by name, and what is compiled goes as it was before."""

    def reducer_override(self, value: Any) -> Any:
        if uncompiled(value) is not value:
            return operator.getitem, ([uncompiled(value)], 0)
        if issubclass(type(value), torch.nn.parallel.DistributedDataParallel):
            return Holder, (value.module,)
        if type(value) is torch.nn.Parameter and value.grad is not None:
            return with_gradient, (value.data, value.requires_grad, value.grad)
        if isinstance(value, types.CodeType):  # cloudpickle would drop the name of its file.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, CustomOpDef):
            value = value._opoverload
        if isinstance(value, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return operator_named, (str(value),)
        if isinstance(value, torch._ops._OpNamespace):
            return operator_named, (value.name,)
        if isinstance(value, types.ModuleType) and sys.modules.get(value.__name__) is value:
            return importlib.import_module, (value.__name__,)
        reduced = super().reducer_override(value)
        if isinstance(value, types.FunctionType) and reduced is not NotImplemented:
            # It gets a copy of its globals. With a name among them, Dynamo in 2.10 and before would
            # look them up in the module of that name, which in the other process is another.
            for namespace in (x for x in reduced[1] if isinstance(x, dict)):
                namespace.pop("__name__", None)
        return reduced


def save(value: Any, path: str) -> None:
    torch.save(value, path, pickle_module=sys.modules[__name__])
