"""Compiles many programs, builds their kernels as one file, and calls each on many inputs.

Each program has a torch.compile of its own, so that its errors and its guards are its own too.
"""

from __future__ import annotations

import contextlib
import importlib
from dataclasses import dataclass, field, replace
from typing import Any, Iterator

import torch

from stridefuzz._worker.aiming.reach import REACH
from stridefuzz._worker.comparing.compare import (
    Comparison,
    Screen,
    compare_bindings,
    compare_rejections,
)
from stridefuzz._worker.running.caches import graph_caches
from stridefuzz._worker.running.case import Case
from stridefuzz._worker.running.channel import receive, send
from stridefuzz._worker.running.facts import layout_differences
from stridefuzz._worker.running.kernels import kernels_built_together, kernels_put_off
from stridefuzz._worker.running.observe import Observation, Site, observe
from stridefuzz._worker.running.pipeline import (
    SETTINGS_OF_PROGRAMS,
    forget_compiled_code,
    graphs_compiled,
    load_beside_others,
    settings_restored,
    settings_undone,
)


def settings_now() -> list[tuple[Any, str, Any]]:
    configs = [(importlib.import_module(module), name) for module, name in SETTINGS_OF_PROGRAMS]
    return [(x, name, getattr(x, name)) for x, name in configs if hasattr(x, name)]


@dataclass
class Member:
    number: int
    screen: Screen
    source: str
    backward: bool
    is_to_be_rejected: bool
    pipeline: dict[str, Any]
    trials: list[str]  # Each defines another make_inputs().
    has_compiled: bool = False
    functions: set[str] = field(default_factory=set)
    settled: set[Site] = field(default_factory=set)  # The oracle needs to hear no more of these.

    def __post_init__(self) -> None:
        self.case = Case.from_source(self.source, {}, self.backward, f"_{self.number}")
        with settings_undone():
            self.loaded = load_beside_others(self.case, f"_{self.number}", **self.pipeline)
            self.settings, self.has_gradients = settings_now(), torch.is_grad_enabled()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        self.tell()
        graphs = graphs_compiled()
        with settings_undone():
            torch.set_grad_enabled(self.has_gradients)
            for config, name, value in self.settings:
                setattr(config, name, value)
            yield
        self.has_compiled |= graphs_compiled() > graphs
        self.functions |= REACH.take_functions()

    def rehearse(self) -> None:
        """Its kernels only write zeros yet, which is enough to reach each graph that it has."""
        with self.turn():
            for binding in range(len(self.case.make_inputs())):
                inputs = self.case.inputs(binding)
                observe(Observation("pipeline"), self.loaded, self.case, inputs)

    def tell(self, **part: Any) -> None:
        send(part={"member": self.number, **part})
        if "runs" in part:
            self.settled.update((x["role"], x["index"]) for x in receive())

    def compare(self) -> None:
        with self.turn():
            if self.is_to_be_rejected:
                runs = compare_rejections(self.case, self.loaded, self.screen)
            else:
                runs = compare_bindings(self.case, self.loaded, self.screen, {}, self.has_compiled)
            self.tell(runs=runs)
            stops = ("invalid", "error", "survived", "nothing_compiled")
            has_run = not any(run.get(x) for run in runs for x in stops)
            counts = self.run_trials(runs) if has_run else {}
        self.tell(done={**counts, "functions": list(self.functions)})

    def run_trials(self, runs: list[dict[str, Any]]) -> dict[str, int]:
        counts = {"trials": 0, "recompiling": 0}
        fields = self.screen.compared_fields
        # Other values leave a layout as it is, so one report of each difference is enough.
        told = {
            x
            for run in runs
            for x in layout_differences(run["eager"], run.get("traced", {}), fields)
        }
        for number, source in enumerate(self.trials):
            self.tell(trial=number)
            names: dict[str, Any] = dict(self.case.program.__globals__)
            exec(source, names)
            case = replace(self.case, make_inputs=names["make_inputs"])
            last = len(case.make_inputs()) - 1
            with settings_restored([("torch._dynamo.config", "error_on_recompile")], to=True):
                seen = Comparison(case, last, self.loaded, self.screen, exposes_nodes=False)
            if seen.eager.error:
                continue
            if (seen.traced.error or {}).get("type") == "RecompileError":
                counts["recompiling"] += 1
                continue
            counts["trials"] += 1
            layouts = set() if seen.traced.error else seen.layout_differences() - told
            told |= layouts
            seen.settled = self.settled
            if seen.traced.error or layouts or seen.has_other_shapes() or seen.doubtful_sites:
                report = compare_bindings(case, self.loaded, self.screen, None, True)
                self.tell(trial=number, runs=report)
        return counts


def compare_pack(
    members: list[dict[str, Any]], screen: dict[str, Any], joins_kernels: bool, watches_code: bool
) -> None:
    """It answers in parts, so that a crash costs no member that has finished."""
    if watches_code:
        REACH.watch(runs_inductor=True)
    forget_compiled_code()
    REACH.take_functions()
    with graph_caches(as_for_user=False):
        loaded = [Member(i, Screen(**screen), **x) for i, x in enumerate(members)]
        with kernels_put_off() if joins_kernels else contextlib.nullcontext():
            for member in loaded if joins_kernels else ():
                member.rehearse()
            send(part={})
        # A graph that only the real values lead to is built by itself.
        with kernels_built_together() if joins_kernels else contextlib.nullcontext():
            for member in loaded:
                member.compare()
