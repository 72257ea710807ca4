"""A pipeline as the supervisor sends it. pipelines/pipeline.h says what its source defines."""

from __future__ import annotations

import contextlib
import functools
import importlib
from dataclasses import dataclass, field
from typing import Any, Iterator, Sequence

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from stridefuzz._worker.running.case import HARNESS, Case, Function, as_list, run_as_module
from stridefuzz._worker.running.regions import PLAIN_OPERATORS
from stridefuzz.harness import inner_tensors

MOST_COMPILES = 64  # Of one function. Each binding may need one.
# pipelines/compile.py sets these and the grad mode for good, as a user's script would.
SETTINGS_OF_PROGRAMS = [
    ("torch._dynamo.config", "capture_scalar_outputs"),
    ("torch._dynamo.config", "capture_dynamic_output_shape_ops"),
    ("torch._inductor.config", "fallback_random"),
    ("torch._inductor.config", "freezing"),
]


class Interposer(TorchDispatchMode):
    """The base of our own dispatch modes."""

    supports_higher_order_operators = True
    sees_inside_wrappers = False  # It gets a wrapper subclass's calls on the tensors that it holds.

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if isinstance(op, torch._ops.HigherOrderOperator):
            if op.name() not in PLAIN_OPERATORS:
                raise NotImplementedError(f"stridefuzz cannot look into {op.name()}")
            with self:
                return PLAIN_OPERATORS[op.name()](*args, **(kwargs or {}))
        # Under any mode, a kernel may be handed these storageless zeros, and crashes on them.
        if op is torch.ops.aten._efficientzerotensor.default:
            return torch.ops.aten.zeros.default(*args, **(kwargs or {}))
        if self.sees_inside_wrappers and any(map(inner_tensors, as_list(args))):
            return NotImplemented  # PyTorch then lets the wrapper go first.
        return self.call(op, args, kwargs or {})


@dataclass(frozen=True)
class Pipeline:
    """By default, plain eager."""

    run: Function = lambda observe, program, inputs: observe(program, inputs)
    has_rule: Function = lambda op: True
    exposes_nodes: bool = True
    has_values: bool = True
    shows_rules: bool = False
    is_compiler: bool = False
    unjudged: set[str] = field(default_factory=set, compare=False)  # Its source adds to this.


def eager_under(mode: Interposer) -> Pipeline:
    def run(observe: Function, program: Function, inputs: Sequence[Any]) -> None:
        with mode:
            observe(program, inputs)

    return Pipeline(run)


def definitions(modules: Sequence[str], slot: str = "", **given: Any) -> dict[str, Any]:
    return run_as_module(f"stridefuzz_pipeline{slot}", "".join(modules), f"<pipeline{slot}>", given)


@functools.lru_cache(maxsize=None)
def load_once(modules: Sequence[str], **traits: Any) -> Pipeline:
    names = definitions(modules, program=None)
    rules = functools.lru_cache(maxsize=None)(names.get("has_rule", Pipeline.has_rule))
    names["has_rule"] = rules
    return Pipeline(names["run"], rules, **traits)


def insist_on_compiling() -> None:
    """Whatever the environment or a user's file has set: Dynamo is not to fall back on eager."""
    config = torch._dynamo.config
    config.suppress_errors = False
    config.cache_size_limit = max(config.cache_size_limit, MOST_COMPILES)


@contextlib.contextmanager
def settings_restored(settings: Sequence[tuple[str, str]], *, to: Any = None) -> Iterator[None]:
    """Each is a module and a name. It has the value `to` meanwhile, if that is given."""
    with contextlib.ExitStack() as stack:
        for module, name in settings:
            config = importlib.import_module(module)
            if hasattr(config, name):  # PyTorch 2.1 has no caches of whole graphs.
                stack.callback(setattr, config, name, getattr(config, name))
                if to is not None:
                    setattr(config, name, to)
        yield


@contextlib.contextmanager
def settings_undone() -> Iterator[None]:
    """Those that a compiler's pipeline makes."""
    with settings_restored(SETTINGS_OF_PROGRAMS), torch.set_grad_enabled(torch.is_grad_enabled()):
        yield


def graphs_compiled() -> int:
    return int(torch._dynamo.utils.counters["stats"]["unique_graphs"])


def forget_compiled_code() -> None:
    """A repro starts with none, and a cached fake result can differ from a computed one."""
    torch._dynamo.reset()
    insist_on_compiling()
    if hasattr(FakeTensorMode, "cache_clear"):  # From PyTorch 2.3 on.
        FakeTensorMode.cache_clear()


def load_beside_others(case: Case, slot: str, modules: list[str], **traits: Any) -> Pipeline:
    names = definitions(modules, slot, program=case.program, **{HARNESS: case.harness})
    return Pipeline(
        names["run"], Pipeline.has_rule, unjudged=names.get("unjudged", set()), **traits
    )


def load(case: Case, modules: list[str], **traits: Any) -> Pipeline:
    if traits["exposes_nodes"]:
        return load_once(tuple(modules), **traits)
    forget_compiled_code()
    return load_beside_others(case, "", modules, **traits)


def first_objection(question: str, modules: list[str]) -> str:
    reasons = (definitions([x], program=abs).get(question, str)() for x in modules)
    return next(filter(None, reasons), "")
