"""Saves a function, a module or tensors for another process. Layouts and aliasing are kept."""

from __future__ import annotations

import importlib
import itertools
import marshal
import operator
import sys
import types
from dataclasses import dataclass
from typing import Any

import cloudpickle
import torch
from torch._library.custom_ops import CustomOpDef

from stridefuzz.compiled import uncompiled
from stridefuzz.operators import operator_named

MODULE_NUMBERS = itertools.count()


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


def globals_of_new_module(attributes: dict[str, Any]) -> dict[str, Any]:
    name = f"stridefuzz_saved_{next(MODULE_NUMBERS)}"
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(attributes, __name__=name)
    return vars(module)


@dataclass
class Namespace:
    """The globals of functions that are saved by value, which are loaded as a module of their own.

    Dynamo up to 2.10 looks a global up in the module that `__name__` names, and another process has
    another `__main__`.
    """

    attributes: dict[str, Any]

    def __reduce__(self) -> Any:
        return globals_of_new_module, (self.attributes,)


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Operators and Python modules go by name, and what is compiled goes as it was before."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.namespaces: dict[int, Namespace] = {}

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
        if not isinstance(value, types.FunctionType) or reduced is NotImplemented:
            return reduced
        make, (code, shared, *others), (state, slots), *rest = reduced
        slots["__globals__"].pop("__name__", None)
        namespace = self.namespaces.setdefault(id(shared), Namespace(shared))
        return make, (code, namespace, *others), (state, slots), *rest


def save(value: Any, path: str) -> None:
    torch.save(value, path, pickle_module=sys.modules[__name__])
