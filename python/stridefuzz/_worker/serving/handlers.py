"""What a worker can be asked. A request names a handler, and holds its keyword arguments."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import torch
import torch._dynamo

from stridefuzz._worker.aiming import users_patterns
from stridefuzz._worker.aiming.branches import branches_by_operator
from stridefuzz._worker.aiming.dependents import dependents_of
from stridefuzz._worker.aiming.patterns import read_patterns
from stridefuzz._worker.aiming.reach import REACH, census
from stridefuzz._worker.comparing.compare import Screen, compare_bindings, compare_rejections
from stridefuzz._worker.comparing.pack import compare_pack
from stridefuzz._worker.comparing.same_program import first_alike
from stridefuzz._worker.comparing.steps import compare_steps
from stridefuzz._worker.importing.confinement import can_be_confined
from stridefuzz._worker.importing.importer import import_case, source_of_harness
from stridefuzz._worker.locating.compiler_steps import steps_watched
from stridefuzz._worker.locating.divergence import divergences
from stridefuzz._worker.locating.edits import edit_for
from stridefuzz._worker.locating.rules import rule_in_tables
from stridefuzz._worker.operators import custom_operators
from stridefuzz._worker.operators.evaluator import Evaluator
from stridefuzz._worker.running import canary
from stridefuzz._worker.running.caches import graph_caches
from stridefuzz._worker.running.case import Case, Function, load_file, read_source
from stridefuzz._worker.running.channel import PROGRESS
from stridefuzz._worker.running.kernels import kernels_built_together
from stridefuzz._worker.running.observe import Observation
from stridefuzz._worker.running.pipeline import definitions, first_objection, load, settings_undone
from stridefuzz._worker.scenarios.compare import compare_scenario
from stridefuzz._worker.scenarios.outline import literals_in, outline, reformatted
from stridefuzz._worker.serving.abilities import lost_abilities
from stridefuzz._worker.serving.environment import (
    collected_environment,
    has_attribute,
    has_operator,
)
from stridefuzz._worker.serving.fork_server import ForkServer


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


LAST_PROGRAM = LastProgram()


def compare(
    *,
    source: str,
    file: str,
    is_canary: bool,
    backward: bool,
    is_to_be_rejected: bool,
    name: str,
    pipeline: dict[str, Any],
    screen: dict[str, Any],
    brief: bool,
    edit: dict[str, Any] | None,
    steps: dict[str, Any] | None,
) -> list[dict[str, Any]]:
    given = vars(canary) if is_canary else load_file(file) if file else {}
    case, limits = Case.from_source(source, given, backward), Screen(**screen)
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        if pipeline["is_compiler"]:
            stack.enter_context(settings_undone())
        if not pipeline["exposes_nodes"]:
            stack.enter_context(graph_caches(as_for_user=not case.is_generated))
        loaded = load(case, **pipeline)
        if edit:
            change = edit_for(given, **edit)
            if not change:
                return []
            runs = compare_bindings(case, change.under(loaded), limits, None)
            return [{**x, "edit": change.words} for x in runs]
        if steps:
            return compare_steps(case, loaded, limits, **steps)
        if is_to_be_rejected:
            return compare_rejections(case, loaded, limits)
        shared = LAST_PROGRAM.eager_runs_for((source, backward, torch.is_grad_enabled()), name)
        return compare_bindings(case, loaded, limits, shared if brief else None)


def compare_with_hooks(
    *,
    watches_code: bool,
    runs_inductor: bool,
    joins_kernels: bool,
    left_out: list[dict[str, Any]] | None,
    **comparison: Any,
) -> list[dict[str, Any]]:
    if watches_code:
        REACH.watch(runs_inductor)
    with kernels_built_together() if joins_kernels else contextlib.nullcontext():
        if left_out is None:
            return compare(**comparison)
        with steps_watched(left_out) as steps:
            return [{**x, "compiler_steps": steps.narrowest_first()} for x in compare(**comparison)]


def find_rule(op: str, modules: list[str]) -> dict[str, Any] | None:
    tables = (definitions([x], program=abs).get("rule_tables") for x in modules)
    return rule_in_tables(op, next(filter(None, tables), dict)())


def follow_case(path: str, binding: int, backend: str) -> list[dict[str, Any]]:
    """After an error there are no divergences, so the finding names no line."""
    with contextlib.suppress(Exception), graph_caches(as_for_user=False):
        return divergences(load_file(path), binding, backend)
    return []


def measure(
    source: str,
    file: str,
    modules: list[str],
    screen: dict[str, float],
    joins_kernels: bool,
    edit: dict[str, Any] | None,
) -> list[dict[str, Any]]:
    """Each is a GraphCheck of oracle/compare/local_error.h."""
    given, checks = load_file(file) if file else {}, []
    case = Case.from_source(source, given, backward=False)
    with contextlib.ExitStack() as stack:
        stack.enter_context(settings_undone())
        stack.enter_context(graph_caches(as_for_user=False))
        if joins_kernels:
            stack.enter_context(kernels_built_together())
        try:
            # An old PyTorch lacks some of what these import.
            from stridefuzz._local import whole_call
            from stridefuzz._local.measure import Screen as LocalScreen

            def observe(program: Function, inputs: Any) -> None:
                call = functools.partial(program, *inputs)
                if case.harness:
                    call = functools.partial(case.harness.call, program, inputs)
                checks.extend(whole_call.local_errors(call, LocalScreen(**screen)))
                PROGRESS.note()

            pipeline = load(case, modules, exposes_nodes=False)
            change = edit and edit_for(given, **edit)
            for binding in range(len(case.make_inputs())):
                own = change.under(pipeline) if change else pipeline
                own.run(observe, case.program, case.inputs(binding))
        except Exception as error:
            why = f"{type(error).__name__}: {error}".partition("\n")[0]
            checks.append(
                {"graph": "all", "measures": [{"exemption": "unchecked", "why_not": why}]}
            )
    return checks


def missing_names(ops: list[str], attributes: list[str]) -> list[str]:
    return [x for x in ops if not has_operator(x)] + [x for x in attributes if not has_attribute(x)]


def handlers(fork_server: ForkServer) -> dict[str, Function]:
    without_caches = graph_caches(as_for_user=False)
    return {
        # Running programs.
        "compare": compare_with_hooks,
        "compare_pack": compare_pack,
        "compare_scenario": compare_scenario,
        "evaluate": Evaluator().run,
        "measure": measure,
        "confirm": fork_server.run,
        "first_alike": first_alike,
        # Finding the guilty code.
        "find_rule": find_rule,
        "follow_case": follow_case,
        "outline": outline,
        "reformatted": reformatted,
        "literals": literals_in,
        # Reading a user's files and operators.
        "import_case": import_case,
        "read_source": read_source,
        "can_be_confined": can_be_confined,
        "harness": source_of_harness,
        "functions": users_patterns.functions_in,
        "schemas": custom_operators.schemas_in,
        "case_examples": custom_operators.examples_in_case,
        "registered_examples": custom_operators.registered_examples,
        # Aiming the search.
        "patterns": without_caches(read_patterns),
        "users_patterns": without_caches(users_patterns.patterns_of),
        "branches": branches_by_operator,
        "dependents": dependents_of,
        "census": census,
        "reached": REACH.take,
        # Describing this PyTorch.
        "missing_names": missing_names,
        "lost_abilities": lost_abilities,
        "objection": first_objection,
        "collect_env": collected_environment,
    }
