"""Which calls are saved, where none can be checked in this process: the first, and new shapes."""

from __future__ import annotations

import collections
import sys
import traceback
from typing import Any, Callable

import torch
from torch import Tensor
from torch.utils._python_dispatch import _get_current_dispatch_mode

from stridefuzz._local.checker import is_traced
from stridefuzz._watch.capture import Capture, description_of, modes_in_force
from stridefuzz._worker.locating.places import is_users
from stridefuzz.case_writer import Call
from stridefuzz.harness import is_local, random_states, walk

MOST_CASES = 8  # Of one function or module.
MOST_ALIKE = 2  # The layers of a model may each be compiled, and share one graph.


def graphs_compiled() -> int:
    utils = sys.modules.get("torch._dynamo.utils")
    return int(utils.counters["stats"].get("unique_graphs", 0)) if utils else 0


def is_in_backward() -> bool:
    """Checkpointing then makes a call again, and may end it with an exception of its own."""
    return bool(torch._C._current_graph_task_id() != -1)


def call_site() -> tuple[str, int]:
    places = [(x.f_code.co_filename, line) for x, line in traceback.walk_stack(sys._getframe())]
    theirs = [place for place in places if is_users(place[0])]
    return next((place for place in theirs if is_local(place[0])), (theirs or places)[0])


def kind_of(call: Call, tensors: list[Tensor], subject: Any) -> tuple[Any, ...]:
    """Calls of one kind differ only in sizes, layouts and numbers, and so fit one case."""
    owners = [subject, getattr(subject, "__self__", None), *call.args]
    return (
        *(x.training for x in owners if isinstance(x, torch.nn.Module)),
        modes_in_force(),
        *((name, x if isinstance(x, (bool, str)) else type(x)) for name, x in call.items()),
        *((x.dtype, x.dim(), x.requires_grad, x.device) for x in tensors),
    )


def shape_of(x: Tensor) -> Any:
    return (x.shape, x.stride()) if x.layout == torch.strided and not x.is_nested else None


class Selection:
    """For one compiled function, or with no context for one module that is not compiled."""

    def __init__(
        self, home: str, begun: collections.Counter[Any], likeness: Any, context: Any
    ) -> None:
        self.home, self.begun, self.likeness, self.context = home, begun, likeness, context
        self.captures: dict[Any, Capture] = {}
        self.last: Capture | None = None
        self.cases = 0
        self.purpose = "check"  # Of Capture in fuzz/watch/captures.h.

    def begin(self, key: Any, subject: Any, call: Call, shapes: Any) -> Capture | None:
        self.cases += 1
        if self.last and self.cases > MOST_CASES:
            self.last.leave_out()
            return None
        about = description_of(subject, self.context, call_site())
        try:
            self.last = self.captures[key] = Capture(
                self.home, subject, self.context, call, about, self.purpose
            )
        except OSError:  # The supervisor has gone.
            return None
        self.last.shapes.add(shapes)
        return self.last

    def run(self, function: Callable[..., Any], subject: Any, call: Call) -> Any:
        tensors = [x for _, x in walk(call.inputs()) if isinstance(x, Tensor)]
        is_incidental = (
            _get_current_dispatch_mode() or not tensors or torch.utils.data.get_worker_info()
        )
        if is_traced(tensors) or is_in_backward() or (is_incidental and not self.context):
            return function(*call.args, **call.kwargs)
        kind, shapes = kind_of(call, tensors, subject), tuple(map(shape_of, tensors))
        key, alike = (kind, call.form()), (self.likeness, kind, shapes)
        first, is_foreseen = None, False
        if key in self.captures:
            is_foreseen = shapes not in self.captures[key].shapes
            self.captures[key].offer(call, shapes)
        elif self.begun[alike] < (MOST_ALIKE if self.context else 1):
            self.begun[alike] += 1
            first, is_foreseen = self.begin(key, subject, call, shapes), True
        graphs, states = graphs_compiled(), first and random_states()
        try:
            result = function(*call.args, **call.kwargs)
        except Exception:
            if self.context and not is_foreseen:
                self.begin(key, subject, call, shapes)
            raise
        # Something that we cannot see has changed. The state after the call will do as well.
        if self.context and not is_foreseen and graphs_compiled() > graphs:
            self.begin(key, subject, call, shapes)
        if first and self.context and states == random_states():
            first.add_results(result)
        return result
