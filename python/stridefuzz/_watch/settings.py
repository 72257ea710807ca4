"""How a process compiles a function, and source that sets another process up in the same way."""

from __future__ import annotations

import contextlib
import functools
import math
import re
import sys
from pathlib import Path
from typing import Any, Callable

import torch

from stridefuzz.case_writer import plain_prelude
from stridefuzz.harness import is_local

CONFIGS = ("torch._dynamo.config", "torch._inductor.config", "torch._functorch.config")
NOT_IMPORTABLE = ("__main__", "__mp_main__")
IMPORTS = """
import contextlib
import importlib

for name in {modules!a}:
    with contextlib.suppress(Exception, SystemExit):
        importlib.import_module(name)
"""
STEPS = """
for step in torch.load(data / {file!a}, weights_only=False):
    step()
"""
backends_by_name: dict[str, Any] = {}


def register_backend(name: str, backend: Callable[..., Any]) -> None:
    if name not in torch._dynamo.list_backends(()):
        torch._dynamo.register_backend(functools.partial(backend), name=name)


def configure(config: str, name: str, value: Any) -> None:
    __import__(config)
    setattr(sys.modules[config], name, value)


def define_operator(
    name: str, schema: str, kernel: Any, fake: Any, backward: Any, setup: Any
) -> None:
    arguments = torch._C.parse_schema(name + schema).arguments
    written = [x.name for x in arguments if x.alias_info and x.alias_info.is_write]
    operator = torch.library.custom_op(name, kernel, mutates_args=written, schema=schema)
    if fake:
        operator.register_fake(fake)
    if backward:
        operator.register_autograd(backward, setup_context=setup)


def is_running(name: str) -> bool:
    """To import such a module would run the whole command again."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return name in NOT_IMPORTABLE or getattr(spec, "_initializing", False)


def own_modules() -> list[str]:
    """They may have registered operators, backends or rules."""
    files = {
        name: getattr(x, "__dict__", {}).get("__file__") for name, x in list(sys.modules.items())
    }
    ours = ("stridefuzz", "sitecustomize")
    return [
        name
        for name, file in files.items()
        if file and is_local(file) and name.partition(".")[0] not in ours
    ]


def changed_in(config: Any) -> dict[str, Any]:
    if hasattr(type(config), "_get_dict"):  # From PyTorch 2.6 on.
        return dict(config._get_dict(skip_default=True))
    return {x: y for x, y in config._config.items() if y != config._default[x]}


def is_plain(value: Any) -> bool:
    return value is None or (isinstance(value, (int, float)) and math.isfinite(value))


class Settings:
    def __init__(self, context: Any) -> None:
        """With no context, the function was not compiled."""
        self.steps: list[Callable[[], Any]] = []
        self.described: dict[str, Any] = {}  # Of WatchedFunction in fuzz/watch/captures.h.
        if context:
            self.read_backend(context)
        for config in filter(sys.modules.__contains__, CONFIGS):
            self.steps += [
                functools.partial(configure, config, *x)
                for x in changed_in(sys.modules[config]).items()
                if not x[0].startswith("_")
            ]
        if torch.get_default_dtype() != torch.float32:
            self.steps.append(functools.partial(torch.set_default_dtype, torch.get_default_dtype()))
        with contextlib.suppress(RuntimeError):  # The script has set it for each backend apart.
            if (precision := torch.get_float32_matmul_precision()) != "highest":
                self.steps.append(functools.partial(torch.set_float32_matmul_precision, precision))
        if torch.are_deterministic_algorithms_enabled():
            warns = torch.is_deterministic_algorithms_warn_only_enabled()
            self.steps.append(
                functools.partial(torch.use_deterministic_algorithms, True, warn_only=warns)
            )
        for x in list(torch._library.custom_ops.OPDEFS.values()):
            if is_running(x._init_fn.__module__):
                parts = (x._init_fn, x._abstract_fn, x._backward_fn, x._setup_context_fn)
                self.steps.append(
                    functools.partial(define_operator, x._qualname, x._schema, *parts)
                )

    def read_backend(self, context: Any) -> None:
        backend = context.callback
        while not isinstance(
            backend, (torch._TorchCompileWrapper, torch._TorchCompileInductorWrapper)
        ):
            backend = (
                getattr(backend, "_torchdynamo_orig_backend", None)
                or backend._torchdynamo_orig_callable
            )
        name = backend.compiler_name
        options = getattr(backend, "config", {})
        self.steps += [
            functools.partial(configure, CONFIGS[1], *x)
            for x in options.items()
            if not is_plain(x[1])
        ]
        if isinstance(backend, torch._TorchCompileWrapper):
            name = self.name_for(name, backend.compiler_fn, backend.kwargs)
        self.described = {
            "backend": name,
            "dynamic": backend.dynamic,
            "fullgraph": bool(getattr(context, "fullgraph", False)),
            "options": [f"{key}={value}" for key, value in options.items() if is_plain(value)],
        }

    def name_for(self, given: str, backend: Any, keywords: dict[str, Any]) -> str:
        is_registered = given in torch._dynamo.list_backends(())
        is_it = is_registered and torch._dynamo.lookup_backend(given) is backend and not keywords
        if (
            is_it
            and backend.__module__.startswith("torch._dynamo.backends")
            and hasattr(backend, "__code__")
        ):
            return given
        name = re.sub(r"[^A-Za-z0-9_.-]", "", given.partition(" ")[0]) or "backend"
        name += "_own" if is_registered and not is_it else ""
        while backends_by_name.setdefault(name, (backend, keywords)) != (backend, keywords):
            name += "_"
        self.steps.append(
            functools.partial(register_backend, name, functools.partial(backend, **keywords))
        )
        return name

    def write(self, data: Path) -> str:
        """Returns the source."""
        import cloudpickle

        from stridefuzz.pickling import save

        modules = own_modules()
        for name in filter(is_running, modules):
            cloudpickle.register_pickle_by_value(sys.modules[name])
        finished = [name for name in modules if not is_running(name)]
        source = plain_prelude(data) + (IMPORTS.format(modules=finished) if finished else "")
        if not self.steps:
            return source
        save(self.steps, str(data / "settings.pt"))
        return source + STEPS.format(file="settings.pt")
