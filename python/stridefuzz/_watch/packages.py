"""AOTInductor packages that a watched script builds. They are compared at their two ends."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING, Any, Callable

import torch
from torch.utils._pytree import tree_flatten

from stridefuzz._local.ambience import Ambience, unnoticed
from stridefuzz._local.checker import CheckedCall, findings_of, refusal
from stridefuzz._local.cuts import results_of
from stridefuzz._local.graph import Graph
from stridefuzz._local.measure import NotChecked
from stridefuzz._local.trial import copies_of
from stridefuzz._watch.live import GraphListener

if TYPE_CHECKING:
    from stridefuzz._watch.live import Live

BUILT: dict[str, Package] = {}


class Package:
    def __init__(self, live: Live, exported: Any) -> None:
        self.live, self.exported = live, exported
        self.function = live.function_for(exported, None, is_earlier=False)
        self.graph = Graph(exported.graph_module, exported.graph_module, None)
        self.versions = self.versions_now()
        self.has_state = self.is_left = False

    def versions_now(self) -> list[int]:
        return [x._version for x in self.exported.state_dict.values()]

    def check(self, model: Callable[..., Any], args: Any, kwargs: Any) -> None:
        step = self.live.step_of(self.function, None)
        self.function.about.update(name="a package", is_package=True)
        listener = GraphListener(self.live, self.graph, step)
        if self.has_state or self.versions != self.versions_now():
            if not self.is_left:
                why = NotChecked("its weights or buffers may no longer equal the program's")
                listener.hears("forward", refusal(why), 0)
            self.is_left = True
            return
        if not listener.wants("forward"):
            return
        start, now = time.monotonic(), Ambience()
        try:
            with unnoticed():
                found = self.measures(model, args, kwargs, now, listener)
        except Exception as error:
            found = refusal(error)
        listener.hears("forward", found, time.monotonic() - start)

    def measures(self, model: Any, args: Any, kwargs: Any, now: Ambience, listener: Any) -> Any:
        inputs = self.exported._graph_module_flat_inputs(args, kwargs)
        call = CheckedCall(self.graph, self.live.supervisor.screen, listener)
        check, (eager, draws) = call.begin(inputs, now, runs_eager=True)
        check.trial.written, self.has_state = set(), bool(check.trial.written)
        own_args, own_kwargs = copies_of([args, kwargs], set())
        results = tree_flatten(model(*own_args, **own_kwargs))[0]
        # A functional graph returns what it has changed before its results.
        changes = len(results_of(self.graph.plain.graph)) - len(results)
        self.has_state |= changes > 0
        real = check.trial.results([None] * changes + results, [])
        expected = {name: eager[name] for name in real}
        check.measure_ends(expected, real, check.run_exactly(is_compiled=False), draws)
        return findings_of(check.measures)


def build(live: Live, usual: Any, exported: Any, *args: Any, **keywords: Any) -> Any:
    path = usual(exported, *args, **keywords)
    package = Package(live, exported)

    def load_and_call(*args: Any, **kwargs: Any) -> Any:
        return torch._inductor.aoti_load_package(path)(*args, **kwargs)

    package.check(load_and_call, *exported.example_inputs)
    if isinstance(path, (str, os.PathLike)):
        BUILT[os.path.realpath(path)] = package
    return path


def load(live: Live, usual: Any, path: Any, *args: Any, **keywords: Any) -> Any:
    model = usual(path, *args, **keywords)
    if not isinstance(path, (str, os.PathLike)) or os.path.realpath(path) not in BUILT:
        return model
    package, own = BUILT[os.path.realpath(path)], type(model)

    class Watched(own):  # type: ignore[valid-type, misc]
        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            result = own.__call__(self, *args, **kwargs)
            package.check(super().__call__, args, kwargs)
            return result

        def load_constants(self, *args: Any, **keywords: Any) -> None:
            package.has_state = True
            super().load_constants(*args, **keywords)

    model.__class__ = Watched
    return model
