"""Changes to PyTorch's compiler that wait for its import, so that nothing is imported early."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any, Callable

import torch

# The hooks into the compiler came in the same release as this, which needs no import to be seen.
CAN_MEASURE = hasattr(torch._C._autograd, "_top_saved_tensors_default_hooks")


class AfterImport:
    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self.name, self.action = name, action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (x.find_spec(name, path) for x in later)), None)
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_act(module: Any) -> None:
                run(module)
                self.action(module)

            spec.loader.exec_module = run_and_act
        return spec


def wraps(module: str, path: str) -> Callable[[Callable[..., Any]], None]:
    """Puts the function in place of that one, which it gets as its first argument.

    A PyTorch that lacks the name is left as it is.
    """

    def install(ours: Callable[..., Any]) -> None:
        def replace(home: Any) -> None:
            *owners, name = path.split(".")
            owner = functools.reduce(lambda x, part: getattr(x, part, None), owners, home)
            theirs = getattr(owner, name, None)
            if theirs:
                both = functools.wraps(theirs)(lambda *args, **keys: ours(theirs, *args, **keys))
                is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
                setattr(owner, name, staticmethod(both) if is_static else both)

        if module in sys.modules:
            replace(sys.modules[module])
        else:
            sys.meta_path.insert(0, AfterImport(module, replace))

    return install
