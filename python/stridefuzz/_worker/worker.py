"""A warm worker. docs/architecture.md describes the messages that it exchanges."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import signal
import sys
import traceback
import warnings
from typing import Any, Sequence

import torch
import torch._dynamo

from stridefuzz._worker import canary, custom_operators, extensions, gpu, pipeline, users_patterns
from stridefuzz._worker.abilities import lost_abilities
from stridefuzz._worker.caches import graph_caches
from stridefuzz._worker.case import Case, load_file
from stridefuzz._worker.channel import PROGRESS, send
from stridefuzz._worker.compare import Screen, compare_bindings, compare_rejections
from stridefuzz._worker.compiler_steps import steps_watched
from stridefuzz._worker.dependents import dependents_of
from stridefuzz._worker.divergence import divergences
from stridefuzz._worker.edits import edit_for
from stridefuzz._worker.environment import (
    collected_environment,
    has_attribute,
    has_operator,
    versions,
)
from stridefuzz._worker.evaluator import Evaluator
from stridefuzz._worker.fork_server import ForkServer
from stridefuzz._worker.importer import import_case
from stridefuzz._worker.kernels import kernels_built_together
from stridefuzz._worker.observe import Observation
from stridefuzz._worker.operator_facts import registered_names
from stridefuzz._worker.patterns import read_patterns
from stridefuzz._worker.reach import REACH, census
from stridefuzz._worker.rules import rule_in_tables
from stridefuzz._worker.same_program import first_alike
from stridefuzz._worker.speedups import skip_bookkeeping
from stridefuzz._worker.steps import compare_steps

EVALUATOR = Evaluator()
INPUT_CLOSED = 99  # An exit code that no library is likely to use.


class LastProgram:
    """The cheap pipelines get a program in turn, and one eager run serves them all."""

    def __init__(self) -> None:
        self.program: object = None
        self.targets: set[str] = set()
        self.eager_runs: dict[int, Observation] = {}

    def eager_runs_for(self, program: object, target: str) -> dict[int, Observation]:
        # A check that is repeated is to show whether it comes out the same, so it starts anew.
        if program != self.program or target in self.targets:
            self.program, self.targets, self.eager_runs = program, set(), {}
        self.targets.add(target)
        return self.eager_runs


def compare(request: dict[str, Any], last: LastProgram) -> list[dict[str, Any]]:
    file = request["file"]
    given = vars(canary) if request["is_canary"] else load_file(file) if file else {}
    source, backward = request["source"], request["backward"]
    case = Case.from_source(source, given, backward)
    screen = Screen(**request["screen"])
    with contextlib.ExitStack() as stack:
        stack.enter_context(pipeline.settings_restored(request["pipeline"]["is_compiler"]))
        if not request["pipeline"]["exposes_nodes"]:
            stack.enter_context(graph_caches(as_for_user=not case.is_generated))
        loaded = pipeline.load(case, **request["pipeline"])
        if request["edit"]:
            edit = edit_for(given, **request["edit"])
            if not edit:
                return []
            runs = compare_bindings(case, edit.under(loaded), screen, None)
            return [{**x, "edit": edit.words} for x in runs]
        if request["steps"]:
            return compare_steps(case, loaded, screen, **request["steps"])
        if request["is_to_be_rejected"]:
            return compare_rejections(case, loaded, screen)
        shared = last.eager_runs_for((source, backward, torch.is_grad_enabled()), request["name"])
        return compare_bindings(case, loaded, screen, shared if request["brief"] else None)


def answer(request: dict[str, Any], fork_server: ForkServer, last: LastProgram) -> Any:
    if "evaluate" in request:
        return EVALUATOR.run(**request["evaluate"])
    if "confirm" in request:
        return fork_server.run(**request["confirm"])
    if "locate" in request:
        tables = (
            pipeline.definitions([x], program=abs).get("rule_tables") for x in request["modules"]
        )
        return rule_in_tables(request["locate"], next(filter(None, tables), dict)())
    if "import" in request:
        return import_case(request["import"])
    if "follow" in request:
        # After an error, the finding names no line.
        with contextlib.suppress(Exception), graph_caches(as_for_user=False):
            return divergences(load_file(request["follow"]), request["binding"], request["backend"])
        return []
    if "ops" in request:
        missing = [name for name in request["ops"] if not has_operator(name)]
        return missing + [name for name in request["attributes"] if not has_attribute(name)]
    if "abilities" in request:
        return lost_abilities(request["abilities"])
    if "objection" in request:
        return pipeline.first_objection(request["objection"], request["modules"])
    if "patterns" in request:
        with graph_caches(as_for_user=False):
            return read_patterns(request["patterns"])
    if "users_patterns" in request:
        with graph_caches(as_for_user=False):
            return users_patterns.patterns_of(**request["users_patterns"])
    if "functions" in request:
        return users_patterns.functions_in(request["functions"])
    if "schemas" in request:
        return custom_operators.schemas_in(request["schemas"])
    if "examples" in request:
        path = request["examples"]
        return (
            custom_operators.examples_in_case(path)
            if path
            else custom_operators.registered_examples()
        )
    if "alike" in request:
        given = load_file(request["file"]) if request["file"] else {}
        return first_alike(request["alike"], request["others"], given)
    if "dependents" in request:
        return dependents_of(request["dependents"], request["device"])
    if "collect_env" in request:
        return collected_environment()
    if "census" in request:
        return census()
    if "reached" in request:
        return REACH.take()
    if request["watches_code"]:
        REACH.watch(request["runs_inductor"])
    # A user's case is built as the user's own run would build it.
    joins_kernels = request["joins_kernels"] and not request["file"]
    with contextlib.ExitStack() as stack:
        if joins_kernels:
            stack.enter_context(kernels_built_together(request["may_use_clang"]))
        if request["left_out"] is None:
            return compare(request, last)
        with steps_watched(request["left_out"]) as steps:
            return [
                {**x, "compiler_steps": steps.narrowest_first()} for x in compare(request, last)
            ]


def serve(
    device: str, imports: Sequence[str], built_in: set[str], loaded: dict[str, Any] | None
) -> None:
    """`loaded` is None if the imports have been left to this process."""
    fork_server, last = ForkServer([] if loaded else imports), LastProgram()
    loaded = loaded or extensions.load(imports, built_in)
    # Asked only here: a process that has touched CUDA cannot fork.
    why_no_cuda = "it was not asked for" if device == "cpu" else gpu.why_no_cuda()
    has_cuda = not why_no_cuda
    if has_cuda:
        # Whether cuDNN rounds to TF32 depends on the layout, and would pass for a wrong value.
        torch.backends.cudnn.allow_tf32 = False
    skip_bookkeeping(has_cuda)
    about = {
        "torch": torch.__version__,
        "device": "cpu" if why_no_cuda else "cuda-mock" if gpu.IS_MOCK else "cuda",
        "why_no_cuda": why_no_cuda,
        "is_exclusive": has_cuda and gpu.is_exclusive(),
        "versions": versions(why_no_cuda),
    }
    send(ready={**about, **loaded}, pid=os.getpid())
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply = answer(request, fork_server, last)
        except Exception:
            send(id=request["id"], failure=traceback.format_exc())
            continue
        finally:
            PROGRESS.note()
        send(id=request["id"], reply=reply)


def supervise(device: str, *imports: str) -> None:
    """Serve from a forked child, so that replacing a dead one costs no second import of PyTorch."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # After a fork, the first to ask for PyTorch's thread pool replaces it, with no lock. If that is
    # left to autograd's threads, which start together, the process may abort.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(torch.get_num_threads()))
    built_in = registered_names()
    canary.register()
    # An import may start CUDA, which no forked child could then use.
    puts_off = bool(imports) and device != "cpu" and gpu.is_there()
    loaded = None if puts_off else extensions.load(imports, built_in)
    gc.freeze()
    gc.enable()
    # The system sends this when the supervisor is killed, and a compiler may still be at work.
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(0, signal.SIGKILL))
    while True:
        child = os.fork()
        if child == 0:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            try:
                serve(device, imports, built_in, loaded)
            except Exception:  # Shutting down would print more, and hide this last line.
                traceback.print_exc()
                os._exit(1)
            os._exit(INPUT_CLOSED)
        _, status = os.waitpid(child, 0)
        if os.WIFSIGNALED(status):
            ending = signal.Signals(os.WTERMSIG(status)).name
        elif os.WEXITSTATUS(status) == INPUT_CLOSED:
            os._exit(0)
        elif os.WEXITSTATUS(status) == gpu.DEAD_CONTEXT:
            ending = "a fatal CUDA error"
        else:
            ending = f"exit code {os.WEXITSTATUS(status)}"
        send(died=ending, progress=PROGRESS.last())
        PROGRESS.note()
