"""One run of a program under one pipeline, and everything that it shows."""

from __future__ import annotations

import contextlib
import functools
import re
import traceback
from dataclasses import dataclass, field, replace
from typing import Any, Sequence, Tuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import _disable_current_modes

from stridefuzz._worker.locating.origins import Origins
from stridefuzz._worker.locating.places import raised_at
from stridefuzz._worker.operators.operator_facts import LISTED, traits_of
from stridefuzz._worker.reference.shadows import Shadows
from stridefuzz._worker.running import gpu
from stridefuzz._worker.running.canary import is_compiling
from stridefuzz._worker.running.case import Case, Function, as_list
from stridefuzz._worker.running.channel import PROGRESS
from stridefuzz._worker.running.gpu import has_cuda_tensor
from stridefuzz._worker.running.pipeline import Interposer, Pipeline, eager_under
from stridefuzz._worker.running.regions import PlainControlFlow
from stridefuzz._worker.running.state import changed_state
from stridefuzz._worker.running.tensors import Snapshot, contiguous_copy, is_fake, without_subclass
from stridefuzz.harness import random_states, structure_of, tensors_in, with_inner_tensors

Site = Tuple[str, int]  # A role, and an index in it.
MAX_MESSAGE_LENGTH = 100_000  # Some hold a whole graph.
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# As a case file may spell them.
UNINITIALISED = {
    getattr(home, name)
    for home in (torch, Tensor, torch.ops.aten)
    for name in LISTED["uninitialised"].split()
    if hasattr(home, name)
}
WRAPPERS = ("BackendCompilerFailed", "TorchRuntimeError", "InductorError", "ConversionError")


@dataclass
class Observation:
    """Snapshots by role. Values and their gradients are numbered as Program::value_names does."""

    side: str  # Under this name the supervisor hears of progress, in case we die.
    tensors: dict[str, list[Snapshot | None]] = field(default_factory=dict)
    error: dict[str, Any] | None = None
    survived: dict[str, Any] | None = None  # An error after which the run could go on.
    phase: str = "forward"
    call: int | None = None  # The program's call that is running.
    filler: int = 0  # The byte that stands for arbitrary memory.
    shadows: Shadows | None = None  # With these, each tensor's twin is recorded in its place.
    structure: str | None = None  # Of the result of a case as it is written.
    eagers_structure: str | None = None  # A result with any other would not fit the tangents.
    has_summed_gradient: bool = False
    has_plain_control_flow: bool = False
    has_turned: bool = False  # Noise has changed an index, a comparison or a rounded number.
    random_states: list[bytes] | None = None  # After the forward of a case as it is written.

    def reach(self, phase: str, call: int | None = None) -> None:
        self.phase, self.call = phase, call
        PROGRESS.note(self.side, phase, call)

    def record(self, role: str, tensors: Sequence[Any], are_final: bool = False) -> None:
        twins = tensors
        if self.shadows:
            with no_dispatch():
                twins = list(map(self.shadows.wide, tensors))
        snapshots = [Snapshot.of(x, are_final) for x in twins]
        for x, snapshot in zip(tensors, snapshots):
            if self.shadows and snapshot:
                snapshot.metadata["arithmetic"] = self.shadows.arithmetic_of(x)
        self.tensors.setdefault(role, []).extend(snapshots)

    def is_beyond_mock(self) -> bool:
        return bool(self.error and self.error["type"] == gpu.BEYOND_MOCK)

    def at(self, site: Site) -> Snapshot | None:
        row = self.tensors.get(site[0], [])
        return row[site[1]] if site[1] < len(row) else None

    def copy(self) -> Observation:
        return replace(self, tensors={role: list(row) for role, row in self.tensors.items()})


def reseed(tensors: Sequence[Any], seed: int = 1) -> None:
    torch.default_generator.manual_seed(seed)
    if has_cuda_tensor(tensors):
        torch.cuda.manual_seed(seed)


def fill(result: Any, byte: int) -> None:
    if isinstance(result, Tensor) and not is_fake(result):
        with no_dispatch():
            storage: Any = result.untyped_storage()
            storage.fill_(min(byte, 1) if result.dtype == torch.bool else byte)


class Filler(TorchFunctionMode):
    """Decides what uninitialised memory holds in a case file, whose calls may be of any kind."""

    def __init__(self, byte: int) -> None:
        super().__init__()
        self.byte = byte

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        # Even in eager, cond and while_loop have Dynamo trace this.
        if not is_compiling() and getattr(op, "overloadpacket", op) in UNINITIALISED:
            fill(result, self.byte)
        return result


class CallRecorder(TorchFunctionMode, PlainControlFlow):
    """Sees each call that the program's source makes, and none that those make in turn."""

    def __init__(self, seen: Observation, values: list[Any]) -> None:
        super().__init__()
        self.seen = seen
        self.values = values
        self.calls = 0
        self.is_in_region = False

    def enter(self) -> None:
        self.seen.reach("forward")
        self.is_in_region = True

    def leave(self, calls: int, inner_values: int, results: list[Any]) -> None:
        """A block may run any number of times, so nothing is recorded of its values."""
        self.is_in_region = False
        self.note([*[None] * inner_values, *results], calls)

    def note(self, results: list[Any], calls: int) -> None:
        gpu.synchronize()  # So that no later call gets the blame for this one's kernel.
        self.seen.record("value", results)
        self.values.extend(results)
        self.seen.call = None
        self.calls += calls

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.is_in_region or not isinstance(op, torch._ops.OpOverload):
            return op(*args, **(kwargs or {}))
        self.seen.reach("forward", self.calls)
        result = op(*args, **(kwargs or {}))
        if traits_of(op) & {"uninitialised", "random_factory"}:
            fill(result, self.seen.filler)
        self.note(as_list(result), 1)
        return result


def attached_roots(
    seen: Observation, outputs: list[Any], tangents: Sequence[Any]
) -> list[tuple[Tensor, Tensor]]:
    """An output that a pipeline has cut off from autograd is not to hide the others' gradients."""
    roots = []
    for index, (y, tangent) in enumerate(zip(outputs, tangents)):
        if tangent is None:
            continue
        if y.requires_grad or seen.side != "pipeline":
            roots.append((y, tangent))
            continue
        try:
            y.backward(tangent)
        except RuntimeError as error:
            seen.survived = seen.survived or {**describe(error), "phase": "backward", "outputs": []}
            seen.survived["outputs"].append(index)
    return roots


def gradients(
    seen: Observation,
    pipeline: Pipeline,
    make_tangents: Function,
    outputs: list[Any],
    values: list[Any],
) -> list[Tensor | None]:
    with _disable_current_modes() if pipeline.has_values else contextlib.nullcontext():
        reseed(outputs, 0)  # A case's own function need not.
        tangents = make_tangents(*outputs)
    roots = attached_roots(seen, outputs, tangents)
    if seen.survived and not roots:
        return []
    sources = {id(x): x for x in values if isinstance(x, Tensor) and x.requires_grad}
    found = torch.autograd.grad(
        [y for y, _ in roots], list(sources.values()), [t for _, t in roots], allow_unused=True
    )
    gradient_of = dict(zip(sources, found))
    return [gradient_of.get(id(x)) for x in values]


def even_out(gradient: Snapshot | None, x: Snapshot | None) -> bool:
    """Elements of an expanded input are one number, so only their gradients' sum is defined."""
    if not x or not gradient or gradient.values is None:
        return False
    dims = [dim for dim, stride in enumerate(x.metadata["geometry"]["strides"]) if stride == 0]
    if not dims or list(gradient.values.shape) != x.metadata["geometry"]["sizes"]:
        return False
    mean = gradient.values.mean(dims, keepdim=True)
    gradient.values = contiguous_copy(mean.expand_as(gradient.values))
    return True


def traces_interpreted_kernel(error: BaseException) -> bool:
    """Under TRITON_INTERPRET=1, wrap_triton leaves a kernel as it is, so it gets fake tensors."""
    return any(
        isinstance(x, Tensor) and (is_fake(x) or type(x).__name__ == "FunctionalTensor")
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == "triton.runtime.interpreter"
        for x in frame.f_locals.get("args_dev", ())
    )


def describe(error: BaseException) -> dict[str, Any]:
    """Compilers wrap what went wrong in errors of their own, so this looks through those."""
    while type(error).__name__ in WRAPPERS:
        inner = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
        if inner is None:
            break
        error = inner
    message = COLOUR_CODE.sub("", str(error))[:MAX_MESSAGE_LENGTH]
    kind, *bases = (x.__name__ for x in type(error).__mro__)
    if traces_interpreted_kernel(error):
        kind = "InterpretedKernel"  # pipelines/refusals.cpp knows it by this name.
    return {"type": kind, "bases": bases, "message": message, "raised_at": raised_at(error)}


def observe(
    seen: Observation, pipeline: Pipeline, case: Case, inputs: Sequence[Any]
) -> Observation:
    harness = case.harness

    def record_run(program: Function, inputs: Sequence[Any]) -> None:
        # Of the inputs, only leaves get a gradient, and none that a write makes require one.
        values = [x if getattr(x, "requires_grad", False) and x.is_leaf else None for x in inputs]
        seen.record("value", inputs)
        recorder = CallRecorder(seen, values) if case.is_generated else Filler(seen.filler)
        if case.recorded_program and pipeline.exposes_nodes:
            program = functools.partial(case.recorded_program, recorder)
        with recorder if pipeline.exposes_nodes else contextlib.nullcontext():
            result = harness.result_of(program, inputs) if harness else program(*inputs)
            outputs = with_inner_tensors(tensors_in(result)) if harness else as_list(result)
        gpu.synchronize()
        seen.has_plain_control_flow = getattr(recorder, "has_stood_in", False)
        seen.record("input", inputs)
        seen.record("output", outputs)
        if harness:
            seen.random_states = random_states()
            with _disable_current_modes():
                seen.structure = structure_of(result)
                state = changed_state(harness, inputs, case.intact)
            seen.record("state", state)
            for x, is_set in zip(seen.tensors["state"], harness.paths.values()):
                if x:
                    x.metadata["written"] = is_set
        if case.make_tangents and seen.eagers_structure in (None, seen.structure):
            seen.reach("backward")
            case.intact.clear()  # A backward may write to weights too.
            values.extend(case.parameters)
            found = gradients(seen, pipeline, case.make_tangents, outputs, values)
            seen.record("gradient", found, are_final=bool(case.parameters))

    limits_met = gpu.limits_met()
    try:
        seen.reach("forward")
        pipeline.run(record_run, case.program, inputs)
        for x, gradient in zip(seen.tensors["input"], seen.tensors.get("gradient", [])):
            seen.has_summed_gradient |= even_out(gradient, x)
    except Exception as error:
        seen.error = {**describe(error), "phase": seen.phase, "call": seen.call}
        if harness:
            seen.error["origin"] = Origins(harness).of_error(error)
    gpu.synchronize()
    if gpu.limits_met() > limits_met:
        seen.error = {"type": gpu.BEYOND_MOCK, "message": f"in the run of {seen.side}"}
    return seen


def observe_under(
    mode: Interposer, case: Case, binding: int, shadows: Shadows | None = None
) -> Observation:
    """An eager run of our own: a reference, or one that looks for ties or races."""

    def plain(x: Any) -> Any:
        """Our dispatch modes cannot see into a subclass, and a generated one changes no value."""
        inner = without_subclass(x) if case.is_generated else x
        return x if inner is x else inner.detach().requires_grad_(x.requires_grad)

    inputs = list(map(plain, case.inputs(binding)))
    reseed(inputs)
    return observe(Observation("ours", shadows=shadows), eager_under(mode), case, inputs)
