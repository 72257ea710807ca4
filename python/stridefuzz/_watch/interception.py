"""Sees each outermost call of a compiled function, or until one is compiled, of a module."""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import sys
import threading
import types
import weakref
from pathlib import Path
from typing import Any, Callable, Iterator

import torch

from stridefuzz._watch.selection import Selection
from stridefuzz._worker.locating.places import TORCH
from stridefuzz.case_writer import Call
from stridefuzz.compiled import context_of, is_compiled_module, uncompiled

# Of PyTorch's own callers of torch.compile, these act for a user. Others, such as torch.cond's,
# compile a part of one operator.
FOR_USERS = (torch.__file__, torch.nn.modules.module.__file__)
DETOUR = """
def outer({cells}):
    def detour(*args, stridefuzz_watcher, **kwargs):
        if False:
            {cells}
        return stridefuzz_watcher(args, kwargs)
    return detour
"""


def divert(function: Any, make_watcher: Callable[[Any], Any], undo: contextlib.ExitStack) -> None:
    """The function stays the same object, so it is watched whoever holds it."""
    code = function.__code__
    real = types.FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    names: dict[str, Any] = {}
    exec(DETOUR.format(cells=", ".join(code.co_freevars)), names)
    detour, watcher = names["outer"](*code.co_freevars).__code__, make_watcher(real)
    for ours in (detour, watcher.__code__):
        torch._dynamo.eval_frame.skip_code(ours)
    function.__code__, function.__kwdefaults__ = detour, {"stridefuzz_watcher": watcher}
    held = weakref.ref(function)  # A model that the command drops is to be freed.

    @undo.callback
    def restore() -> None:
        if alive := held():
            alive.__code__ = code


class Interception:
    def __init__(self, home: str) -> None:
        self.home = home
        self.begun: collections.Counter[Any] = collections.Counter()
        self.thread = threading.local()
        self.undo = contextlib.ExitStack()
        self.undo_for_modules = self.undo.enter_context(contextlib.ExitStack())
        self.call_module = torch.nn.Module.__call__
        self.has_compiled = False

    def start(self, finds_earlier: bool = False) -> None:
        compile, call_module = torch.compile, self.call_module
        selections: Any = weakref.WeakKeyDictionary()

        @functools.wraps(compile)
        def watched_compile(model: Any = None, **keywords: Any) -> Any:
            caller = sys._getframe(1).f_code.co_filename
            # Dynamo is to get the module's own __call__.
            with self.modules_unwatched():
                compiled = compile(model, **keywords)
            if model is not None and (caller in FOR_USERS or not caller.startswith(TORCH)):
                self.watch(compiled)
            return compiled

        def watched_call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or self.is_inside():
                return call_module(module, *args, **kwargs)
            if (
                is_compiled_module(module)
                or module._compiled_call_impl
                or context_of(vars(module).get("forward"))
            ):
                return call_module(module, *args, **kwargs)
            if module not in selections:
                selections[module] = Selection(self.home, self.begun, repr(module), None)
            return self.run(
                selections[module],
                functools.partial(call_module, module),
                module,
                Call(args, kwargs),
                True,
            )

        self.undo.callback(setattr, torch, "compile", compile)
        self.undo_for_modules.callback(setattr, torch.nn.Module, "__call__", call_module)
        torch.compile, torch.nn.Module.__call__ = watched_compile, watched_call  # type: ignore[method-assign]
        for function in filter(context_of, gc.get_objects() if finds_earlier else []):
            self.watch(function)

    @contextlib.contextmanager
    def modules_unwatched(self) -> Iterator[None]:
        ours = torch.nn.Module.__call__
        torch.nn.Module.__call__ = self.call_module  # type: ignore[method-assign]
        try:
            yield
        finally:
            torch.nn.Module.__call__ = ours  # type: ignore[method-assign]

    def stop(self) -> None:
        self.undo.close()

    def is_inside(self) -> bool:
        return bool(vars(self.thread).get("module") or vars(self.thread).get("compiled"))

    def run(
        self, selection: Selection, function: Any, subject: Any, call: Call, is_module: bool
    ) -> Any:
        place = "module" if is_module else "compiled"
        setattr(self.thread, place, True)
        try:
            return selection.run(function, subject, call)
        finally:
            setattr(self.thread, place, False)

    def watch(self, compiled: Any) -> None:
        is_module = is_compiled_module(compiled)
        function = vars(compiled).get("_forward", compiled.forward) if is_module else compiled
        context = context_of(function)
        if not context or "stridefuzz_watcher" in function.__code__.co_varnames:
            return
        subject = uncompiled(function)
        owner = getattr(subject, "__self__", None)
        if isinstance(owner, torch.nn.Module) and subject in (
            owner.__call__,
            owner._call_impl,
            owner._wrapped_call_impl,
        ):
            subject = owner
        likeness = (type(getattr(subject, "__self__", subject)), getattr(subject, "__code__", None))
        selection = Selection(self.home, self.begun, likeness, context)

        def make_watcher(real: Any) -> Any:
            def watcher(args: Any, kwargs: Any) -> Any:
                if getattr(self.thread, "compiled", False):
                    return real(*args, **kwargs)
                self.note_compiling()
                return self.run(selection, real, subject, Call(args, kwargs), False)

            return watcher

        divert(function, make_watcher, self.undo)

    def note_compiling(self) -> None:
        """From now on Dynamo meets nothing of ours, and modules are not checked."""
        if not self.has_compiled:
            self.has_compiled = True
            self.undo_for_modules.close()
            with contextlib.suppress(OSError):
                Path(self.home, "compiles").touch()
