"""What stridefuzz does through PyTorch's private APIs, which any release may drop."""

from __future__ import annotations

import importlib.util
import inspect
from typing import Callable

import torch

from stridefuzz._worker.importing import recording
from stridefuzz._worker.locating import compiler_steps, rules
from stridefuzz._worker.serving.environment import why_no_compiler


def checks_guards() -> bool:
    """As pipelines/graph.py does."""
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    inspect.signature(ShapeEnv.evaluate_guards_for_args).bind(None, [], [], ignore_static=False)
    return callable(torch._guards.detect_fake_mode)


def imports_cases() -> bool:
    case = {"program": torch.neg, "make_inputs": lambda: [(torch.ones(1),)]}
    return bool(recording.record(case, 0)["outputs_recorded"])


def watches_inductor() -> bool:
    with compiler_steps.steps_watched([]):
        return compiler_steps.has_hooks()


def has_vector_code() -> bool:
    home = "cpu_vec_isa" if importlib.util.find_spec("torch._inductor.cpu_vec_isa") else "codecache"
    return bool(importlib.import_module(f"torch._inductor.{home}").pick_vec_isa())


def holds(probe: Callable[[], bool]) -> bool:
    try:
        return probe()
    except Exception:  # It is reported as lost.
        return False


def lost_abilities(runs_inductor: bool, builds_kernels: bool) -> list[str]:
    """Each follows the word "cannot"."""
    probes = {
        "name every operator's rule": lambda: all(rules.all_tables()),
        "check a symbolic graph's guards, so it traces each binding anew": checks_guards,
        "import a case's calls, to blame and minimise them": imports_cases,
    }
    if runs_inductor:
        probes["tell which of Inductor's passes is at fault"] = watches_inductor
    if builds_kernels and not why_no_compiler("Inductor"):
        probes["reach vector code, as Inductor finds no vector instructions"] = has_vector_code
    return [ability for ability, probe in probes.items() if not holds(probe)]
