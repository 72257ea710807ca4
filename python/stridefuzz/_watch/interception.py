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

from stridefuzz._local.ambience import is_checking
from stridefuzz._local.graph import Graph, observe_compiles
from stridefuzz._local.patching import wraps
from stridefuzz._watch import packages
from stridefuzz._watch.live import Live
from stridefuzz._watch.selection import Selection
from stridefuzz._watch.supervisor import Supervisor
from stridefuzz.case_writer import Call
from stridefuzz.compiled import context_of, is_compiled_module, uncompiled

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


def subject_of(compiled: Any) -> Any:
    subject = uncompiled(compiled)
    owner = getattr(subject, "__self__", None)
    if not isinstance(owner, torch.nn.Module):
        return subject
    calls = (owner.__call__, owner._call_impl, owner._wrapped_call_impl)
    return owner if subject in calls else subject


class Interception:
    current: Interception | None = None

    def __init__(self, home: str) -> None:
        self.home = home
        self.begun: collections.Counter[Any] = collections.Counter()
        self.thread = threading.local()
        self.undo = contextlib.ExitStack()
        self.undo_for_modules = self.undo.enter_context(contextlib.ExitStack())
        self.call_module = torch.nn.Module.__call__
        self.has_compiled = False

    def start(self, finds_earlier: bool = False) -> None:
        self.live = Live(Supervisor(self.home), self.begun)
        if self.live.supervisor.is_gone:
            return
        observe_dynamo()
        self.undo.callback(self.live.stop)
        self.undo.callback(setattr, Interception, "current", Interception.current)
        self.undo.callback(setattr, Graph, "observer", Graph.observer)
        Interception.current = self
        Graph.observer = None if self.live.supervisor.wants_saved_calls else self.live.run_graph
        self.watch_modules()
        for function in filter(context_of, gc.get_objects() if finds_earlier else []):
            self.watch(function, is_earlier=True)

    def watch_modules(self) -> None:
        call_module = self.call_module
        selections: Any = weakref.WeakKeyDictionary()

        def watched_call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or self.is_inside():
                return call_module(module, *args, **kwargs)
            is_compiled = is_compiled_module(module) or module._compiled_call_impl
            if is_compiled or context_of(vars(module).get("forward")):
                return call_module(module, *args, **kwargs)
            if module not in selections:
                selections[module] = Selection(self.home, self.begun, repr(module), None)
            with self.inside("module"):
                real = functools.partial(call_module, module)
                return selections[module].run(real, module, Call(args, kwargs))

        self.undo_for_modules.callback(setattr, torch.nn.Module, "__call__", call_module)
        torch.nn.Module.__call__ = watched_call  # type: ignore[method-assign]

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

    @contextlib.contextmanager
    def inside(self, place: str) -> Iterator[None]:
        setattr(self.thread, place, True)
        try:
            yield
        finally:
            setattr(self.thread, place, False)

    def watch(self, compiled: Any, is_earlier: bool = False) -> None:
        context = context_of(compiled)
        if not context or context.export or "stridefuzz_watcher" in compiled.__code__.co_varnames:
            return
        subject = subject_of(compiled)
        function = self.live.function_for(subject, context, is_earlier)

        def make_watcher(real: Any) -> Any:
            def watcher(args: Any, kwargs: Any) -> Any:
                is_nested = getattr(self.thread, "compiled", False) or is_checking()
                if is_nested or torch.compiler.is_compiling():
                    return real(*args, **kwargs)
                self.note_compiling()
                with self.inside("compiled"):
                    return self.live.run_function(function, real, Call(args, kwargs))

            return watcher

        divert(compiled, make_watcher, self.undo)

    def note_compiling(self) -> None:
        """From now on Dynamo meets nothing of ours, and modules are not checked."""
        if not self.has_compiled:
            self.has_compiled = True
            self.undo_for_modules.close()
            with contextlib.suppress(OSError):
                Path(self.home, "compiles").touch()


def on_compile(usual: Callable[..., Any], context: Any, subject: Any) -> Any:
    """Every way of compiling a function or a module comes through here."""
    compiled = usual(context, subject)
    in_operator = getattr(sys.modules.get("torch._higher_order_ops.utils"), "_in_hop_compile", bool)
    # PyTorch compiles the parts of torch.cond and its like even in eager.
    if Interception.current and not in_operator():
        Interception.current.watch(compiled)
    return compiled


def on_compiled_module(usual: Callable[..., None], module: Any) -> None:
    """Dynamo is to get the module's own __call__."""
    current = Interception.current
    is_watching = current and not current.has_compiled
    with current.modules_unwatched() if current and is_watching else contextlib.nullcontext():
        usual(module)


def on_package(handler: Callable[..., Any], usual: Any, *args: Any, **keywords: Any) -> Any:
    current = Interception.current
    if not current or not Graph.observer or is_checking():
        return usual(*args, **keywords)
    current.note_compiling()
    return handler(current.live, usual, *args, **keywords)


@functools.lru_cache(maxsize=None)
def observe_dynamo() -> None:
    observe_compiles()
    wraps("torch._dynamo.eval_frame", "_TorchDynamoContext.__call__")(on_compile)
    wraps("torch._dynamo.eval_frame", "OptimizedModule._initialize")(on_compiled_module)
    wraps("torch._inductor", "aoti_compile_and_package")(
        functools.partial(on_package, packages.build)
    )
    wraps("torch._inductor", "aoti_load_package")(functools.partial(on_package, packages.load))
