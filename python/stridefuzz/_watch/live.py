"""Checks a watched process's compiled calls as they are made, and tells the supervisor."""

from __future__ import annotations

import atexit
import collections
import contextlib
import functools
import os
import threading
import time
import weakref
from dataclasses import dataclass, field
from typing import Any, Callable, Sequence

import torch

from stridefuzz._local.ambience import Ambience, unnoticed
from stridefuzz._local.checker import CheckedCall, findings_of, is_traced, refusal
from stridefuzz._local.graph import Graph
from stridefuzz._local.measure import Measure, NotChecked, why_not
from stridefuzz._watch.capture import Capture, description_of
from stridefuzz._watch.finiteness import Finiteness
from stridefuzz._watch.isolation import can_fork, start_autograd_without_threads
from stridefuzz._watch.python_check import PythonCheck
from stridefuzz._watch.schedule import Schedule, Standing
from stridefuzz._watch.selection import (
    MOST_ALIKE,
    Selection,
    call_site,
    graphs_compiled,
    is_in_backward,
)
from stridefuzz._watch.supervisor import Supervisor
from stridefuzz.case_writer import Call

FOR_PYTHON = 0.3  # Of the time for checks. Its faults mostly come with a new graph.


@dataclass
class Function:
    """One that has been compiled."""

    subject: Any
    context: Any
    selection: Selection
    is_saved: bool  # Its graphs are out of sight, so its calls are checked in another process.
    standing: Standing = field(default_factory=Standing)
    about: dict[str, Any] = field(default_factory=dict)
    captures: set[str] = field(default_factory=set)  # Their purposes.
    calls: int = 0
    last_step: weakref.ref[Step] | None = None


@dataclass
class Step:
    """One call of a function."""

    function: Function
    call: Call | None  # None if it cannot be saved.
    number: int
    ambience: Ambience | None = None


@dataclass
class GraphNotes:
    forward: Standing = field(default_factory=Standing)
    backward: Standing = field(default_factory=Standing)
    finiteness: Finiteness = field(default_factory=Finiteness)


def is_capturing() -> bool:
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


class GraphListener:
    def __init__(self, live: Live, graph: Graph, step: Step) -> None:
        self.live, self.number, self.step = live, graph.number, step
        # Each line that calls the graph has an entry in the report, and so gets checks of its own.
        caller = step.function.about["name"], *step.function.about["call_site"].values()
        self.notes: GraphNotes = graph.notes.setdefault(live, {}).setdefault(caller, GraphNotes())

    def wants(self, phase: str) -> bool:
        may_begin = phase == "forward" and not is_in_backward()
        is_due = self.live.schedule.is_due(getattr(self.notes, phase), may_begin)
        if (
            is_due and not self.step.ambience
        ):  # A backward's mismatch saves the call as it was made.
            self.step.ambience = Ambience()
        return is_due and not self.live.supervisor.is_gone

    def hears(self, phase: str, found: dict[str, Any], seconds: float) -> None:
        if found.pop("has_raised", False):
            self.live.save(self.step, "check")
        reply = self.live.tell(self.step, self.number, phase, found)
        self.live.schedule.charge(
            getattr(self.notes, phase), seconds, reply.get("is_complete", True)
        )


class Live:
    def __init__(self, supervisor: Supervisor, begun: collections.Counter[Any]) -> None:
        self.supervisor, self.begun = supervisor, begun
        share, allowance = supervisor.share, supervisor.allowance
        self.schedule = Schedule(share * (1 - FOR_PYTHON), allowance * (1 - FOR_PYTHON))
        self.python_schedule = Schedule(share * FOR_PYTHON, allowance * FOR_PYTHON)
        self.thread = threading.local()
        self.calls: collections.Counter[int] = collections.Counter()  # Not yet told, by `told`.
        self.told: list[dict[str, Any]] = []
        self.has_earlier_graphs = graphs_compiled() > 0
        self.stray = self.function_for(Graph, None, False)
        atexit.register(self.stop)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if self.supervisor.pid == os.getpid():
            for number, calls in self.calls.items():
                self.supervisor.ask({"function": self.told[number], "calls": calls})
            self.supervisor.close()

    def function_for(self, subject: Any, context: Any, is_earlier: bool) -> Function:
        likeness = (type(getattr(subject, "__self__", subject)), getattr(subject, "__code__", None))
        selection = Selection(self.supervisor.home, self.begun, likeness, context)
        is_saved = self.supervisor.wants_saved_calls or (is_earlier and self.has_earlier_graphs)
        self.begun[likeness] += 1
        return Function(
            subject, context, selection, is_saved, Standing(self.begun[likeness] <= MOST_ALIKE)
        )

    def step_of(self, function: Function, call: Call | None) -> Step:
        if not function.about:
            function.about = description_of(function.subject, function.context, call_site())
            function.about["number"] = len(self.told)
            self.told.append(function.about)
        if not is_in_backward() or not function.calls:
            function.calls += 1
            self.calls[function.about["number"]] += 1
        step = Step(function, call, function.calls)
        if not is_in_backward():
            # A hook that waits for a backward holds the step, and a cache among the arguments may
            # hold that hook. Python could not free such a cycle.
            if earlier := function.last_step and function.last_step():
                earlier.call = None
            function.last_step = weakref.ref(step)
        return step

    def tell(
        self, step: Step, graph: int | None, phase: str, found: dict[str, Any]
    ) -> dict[str, Any]:
        about = step.function.about
        calls = self.calls.pop(about["number"], 0)
        key = "" if graph is None else f"{os.getpid()}-{graph:06}"
        check = {**found, "graph": key, "phase": phase, "step": step.number}
        check["caller"] = f"{os.getpid()}-{about['number']}"
        reply = self.supervisor.ask({"function": about, "calls": calls, "check": check})
        if reply.get("wants_saved_call"):
            self.save(step, "minimise")
        return reply

    def save(self, step: Step, purpose: str) -> None:
        """With its state as that is now. Another process looks into it, after the command."""
        function = step.function
        if purpose in function.captures or not step.call:
            return
        function.captures.add(purpose)
        now = Ambience()
        (step.ambience or now).apply()
        with contextlib.suppress(OSError):  # The supervisor has gone.
            Capture(
                self.supervisor.home,
                function.subject,
                function.context,
                step.call,
                function.about,
                purpose,
            )
        now.apply()

    def run_function(self, function: Function, real: Callable[..., Any], call: Call) -> Any:
        run = functools.partial(real, *call.args, **call.kwargs)
        if self.supervisor.is_gone or is_traced(
            [x for _, x in call.items() if isinstance(x, torch.Tensor)]
        ):
            return run()
        if self.supervisor.wants_saved_calls:
            return function.selection.run(real, function.subject, call)
        step = self.step_of(function, call)
        is_plain = not is_in_backward() and not function.is_saved
        is_due = is_plain and can_fork() and self.python_schedule.is_due(function.standing)
        if is_due:
            self.check_python(step, run)
        # With no child to run eager in, Dynamo is checked on saved calls.
        if function.is_saved or (is_plain and not can_fork()):
            function.selection.purpose = "check" if function.is_saved else "python"
            run = functools.partial(function.selection.run, real, function.subject, call)
        graphs, unseen, self.thread.step = graphs_compiled(), Graph.unseen, step
        try:
            result = run()
        except Exception:
            if is_plain:
                self.save(step, "check")
            raise
        finally:
            self.thread.step = None
        has_new_graph = graphs_compiled() > graphs
        if Graph.unseen > unseen:
            self.save(step, "check")
        if is_plain and has_new_graph and not is_due and can_fork():
            self.check_python(step, run)
        return result

    def check_python(self, step: Step, run: Callable[[], Any]) -> None:
        assert step.call
        start, supervisor = time.monotonic(), self.supervisor
        root = [step.function.subject, step.call.args, step.call.kwargs]
        ambience = Ambience()
        is_inference = torch.is_inference_mode_enabled()

        def as_called() -> Any:
            with torch.inference_mode(is_inference):
                ambience.apply()
                return run()

        try:
            with unnoticed():
                if graphs_compiled() == 0:
                    start_autograd_without_threads()
                found = PythonCheck(
                    as_called, root, supervisor.screen, supervisor.timeout
                ).measures()
        except Exception as error:
            found = {
                "forward": [
                    Measure("python", "", exemption="python_unchecked", why_not=why_not(error))
                ]
            }
        for phase, measures in found.items():
            self.tell(step, None, phase, findings_of(measures))
        standing = step.function.standing
        # The first call has no guards to pass.
        needs_more = standing.is_owed and standing.tries == 0 and supervisor.share > 0
        if standing.is_owed:  # Its first check also takes the time of tracing.
            self.python_schedule.spent_in_round = 0
        self.python_schedule.charge(standing, time.monotonic() - start, not needs_more)

    def run_graph(self, graph: Graph, inputs: Sequence[Any]) -> Any:
        # While a CUDA graph is captured no kernel runs, and nothing may wait for one.
        if self.supervisor.is_gone or is_capturing():
            return graph.compiled(*inputs)
        is_transformed = torch._C._are_functorch_transforms_active()
        if is_traced(inputs) and not is_transformed:
            return graph.compiled(*inputs)
        step = getattr(self.thread, "step", None) or self.step_of(self.stray, None)
        listener = GraphListener(self, graph, step)
        if is_transformed:
            if listener.notes.forward.is_owed:
                why = NotChecked("it ran under a transform of torch.func")
                listener.hears("forward", refusal(why), 0)
            return graph.compiled(*inputs)
        checked = CheckedCall(graph, self.supervisor.screen, listener)
        return listener.notes.finiteness.run(checked, inputs)
