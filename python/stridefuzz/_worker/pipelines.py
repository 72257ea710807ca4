"""The ways to run a program. oracle/repro/harness.cpp writes their set-up into repros."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, ContextManager, Iterator, Sequence

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from stridefuzz._worker.case import Case, Function
from stridefuzz._worker.interposer import Interposer
from stridefuzz._worker.operator_facts import traits_of
from stridefuzz._worker.tensors import contiguous_copy, map_operands, take_values


class Pipeline:
    """Plain eager. Each other pipeline overrides what it does differently."""

    exposes_nodes = True
    dynamic = False
    stage = ""  # What kind of rule it uses for an operator, if it has rules.

    def prepare(self, case: Case) -> Function:
        """Called once for all bindings."""
        return case.program

    def adopt(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Called at the start of each binding."""
        return inputs

    def running(self) -> ContextManager[Any]:
        return contextlib.nullcontext()

    def making_tangents(self) -> ContextManager[Any]:
        return contextlib.nullcontext()

    def has_rule_for(self, op: Any) -> bool:
        """Whether running this operator alone could differ from eager."""
        return True


class Watched(Pipeline):
    """Eager, under a mode that changes nothing."""

    def __init__(self, mode: Interposer) -> None:
        self.mode = mode

    def running(self) -> ContextManager[Any]:
        return self.mode


def forget_fake_results() -> None:
    """A cached result can differ from a computed one, and a repro starts with no cache."""
    if hasattr(FakeTensorMode, "cache_clear"):  # From PyTorch 2.3 on.
        FakeTensorMode.cache_clear()


class Fake(Pipeline):
    stage = "meta kernel"

    def __init__(self, dynamic: bool) -> None:
        self.dynamic = dynamic
        self.is_case_file = False

    def prepare(self, case: Case) -> Function:
        self.is_case_file = not case.is_generated
        return case.program

    def adopt(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        shapes = ShapeEnv() if self.dynamic else None
        # A case file may use tensors that are not among its inputs.
        self.mode = FakeTensorMode(shape_env=shapes, allow_non_fake_inputs=self.is_case_file)
        # A repro starts with an empty cache, and filling one takes a third of the time.
        self.mode.cache_enabled = False
        return [self.mode.from_tensor(x) if isinstance(x, Tensor) else x for x in inputs]

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        # Symbolic sizes are supported only together with the Python dispatcher.
        with self.mode, enable_python_dispatcher() if self.dynamic else contextlib.nullcontext():
            yield

    def making_tangents(self) -> ContextManager[Any]:
        return self.running()

    def has_rule_for(self, op: Any) -> bool:
        return self.dynamic or not op.is_view  # With static sizes, a view runs eager's own code.


@functools.lru_cache(maxsize=None)
def is_functional(op: Any) -> bool:
    """Whether the operator neither writes to an operand nor returns a view of one."""
    return not any(arg.alias_info for arg in op._schema.arguments)


def decomposes(op: Any) -> bool:
    return op in decomposition_table and is_functional(op)


class Decompose(Interposer):
    """Replaces each functional operator by its registered decomposition, one level deep."""

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = decomposition_table[op](*args, **kwargs) if decomposes(op) else NotImplemented
        return op(*args, **kwargs) if result is NotImplemented else result


class Decomposed(Pipeline):
    stage = "decomposition"

    def running(self) -> ContextManager[Any]:
        return Decompose()

    def has_rule_for(self, op: Any) -> bool:
        return decomposes(op)


def ignores_layout(op: Any) -> bool:
    """Whether the operator's values are meant to be the same for operands in any layout."""
    return "observes_layout" not in traits_of(op) and is_functional(op)


def writes_its_result(op: Any) -> bool:
    """Whether the operator is one like add_ or add.out, which changes only elements."""
    returns = op._schema.returns
    is_written = len(returns) == 1 and returns[0].alias_info and returns[0].alias_info.is_write
    return bool(is_written) and torch.Tag.inplace_view not in op.tags


class Contiguous(Interposer):
    """Takes each result's values from a second call, on contiguous copies of the operands."""

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if not (ignores_layout(op) or writes_its_result(op)):
            return op(*args, **kwargs)
        plain_args, plain_kwargs = map_operands(Tensor, contiguous_copy, (args, kwargs))
        result = op(*args, **kwargs)
        if ignores_layout(op):
            take_values(result, op(*plain_args, **plain_kwargs), args)
        elif 0 not in result.stride():
            result.copy_(op(*plain_args, **plain_kwargs))
        return result


class Relayout(Pipeline):
    def running(self) -> ContextManager[Any]:
        return Contiguous()

    def has_rule_for(self, op: Any) -> bool:
        return ignores_layout(op) or writes_its_result(op)


class Traced(Pipeline):
    """A tracer or a compiler. The source that a repro would hold sets it up."""

    exposes_nodes = False

    def prepare(self, case: Case) -> Function:
        torch._dynamo.reset()
        forget_fake_results()
        assert case.traced is not None
        return case.traced


def make_pipeline(name: str, dynamic: bool) -> Pipeline:
    if name == "eager":
        return Pipeline()
    if name == "fake":
        return Fake(dynamic)
    if name == "decomp":
        return Decomposed()
    if name == "relayout":
        return Relayout()
    return Traced()
