"""Records the dispatcher calls of a user's case file, from which the oracle builds programs."""

from __future__ import annotations

import contextlib
from typing import Any, Sequence
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_flatten, tree_map_only

from stridefuzz._worker.importing.region_importer import RegionImporter
from stridefuzz._worker.importing.spelling import Name, arguments_text
from stridefuzz._worker.locating.origins import Origins
from stridefuzz._worker.running.case import HARNESS, as_list
from stridefuzz._worker.running.channel import PROGRESS
from stridefuzz._worker.running.facts import facts_by_role, few_values, kind_of_data
from stridefuzz._worker.running.tensors import Snapshot, is_strided, without_subclass
from stridefuzz.harness import Harness, random_states, tensors_in, with_inner_tensors


def sketch_of(x: Any, keeps_values: bool = False) -> Snapshot | None:
    """A snapshot that holds the facts about its values in their place."""
    snapshot = Snapshot.of(x, is_final=True)
    if snapshot:
        snapshot.metadata.update(kind_of_data(snapshot))
        if keeps_values:
            snapshot.metadata["among"] = few_values(snapshot)
        snapshot.values = None
    return snapshot


def form_of(x: Tensor) -> Name:
    return Name(f"{x.dtype}{list(x.shape)}{x.stride() if is_strided(x) else ''}")


def has_data_dependent_size(op: Any, args: Any) -> bool:
    aten = torch.ops.aten
    if op is aten.index.Tensor:  # It has the tag, but only a mask makes it so.
        return any(x is not None and x.dtype in (torch.bool, torch.uint8) for x in args[1])
    # Composite operators have no tags.
    composites = (aten.where.default, aten.nonzero_numpy.default, aten.argwhere.default)
    repeats = op is aten.repeat_interleave.self_Tensor
    return torch.Tag.dynamic_output_shape in op.tags or op in composites or repeats


class Recorder(TorchDispatchMode):
    """Writes a statement for each call. A tensor from elsewhere becomes a further input."""

    def __init__(self, inputs: Sequence[Any], origins: Origins, with_constructs: bool) -> None:
        super().__init__()
        self.origins, self.with_constructs = origins, with_constructs
        self.captures = with_constructs and torch._dynamo.config.capture_dynamic_output_shape_ops
        # One that autograd has a history for is no source of gradients.
        self.inputs = [
            sketch_of(x.detach() if getattr(x, "grad_fn", None) else x, with_constructs)
            for x in inputs
        ]
        # Each tensor is held, so that its id is not used again.
        self.names = {id(x): (Name(f"x{i}"), x) for i, x in enumerate(inputs)}
        self.names_outside: list[dict[int, tuple[Name, Tensor]]] = []  # Of each open region.
        self.statements: list[str] = []
        self.ops: set[str] = set()
        self.calls: list[dict[str, Any]] = []  # RecordedCall in oracle/compare/observation.h.
        self.results: list[Snapshot | None] = []
        self.after_break = False
        self.last_is_factory = False

    def name_of(self, x: Tensor) -> Name:
        if id(x) not in self.names:
            self.names[id(x)] = (Name(f"x{len(self.inputs)}"), x)
            self.inputs.append(sketch_of(x, self.with_constructs))
            for outside in self.names_outside:
                outside[id(x)] = self.names[id(x)]
        return self.names[id(x)][0]

    def note_break(self, *_: Any, **__: Any) -> None:
        self.after_break = True

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        named = tree_map_only(Tensor, self.name_of, (args, kwargs or {}))
        form = arguments_text(*tree_map_only(Tensor, form_of, (args, kwargs or {})))
        states = random_states() if torch.Tag.nondeterministic_seeded in op.tags else None
        result = op(*args, **(kwargs or {}))
        PROGRESS.note()
        # A number that Python got is a constant of the later calls.
        matters = op._schema.is_mutable or any(isinstance(y, Tensor) for y in as_list(result))
        if not matters or op is torch.ops.aten.lift_fresh.default:
            return result
        if op is torch.ops.aten.detach.default and self.last_is_factory:
            self.names[id(result)] = (named[0][0], result)  # Python's doing, under any mode.
            return result
        self.last_is_factory = not any(isinstance(x, Tensor) for x in as_list(args))
        may_depend = torch.Tag.dynamic_output_shape in op.tags
        self.add(
            str(op), named, result, self.marks() + " captured" * (self.captures and may_depend)
        )
        self.calls[-1].update(
            form=form,
            is_random=states is not None and states != random_states(),
            has_data_dependent_size=has_data_dependent_size(op, args),
        )
        self.ops.add(str(op))
        return result

    def add_delimiter(self, op: str, args: Any, kwargs: dict[str, Any], results: Any) -> None:
        with _disable_current_modes():
            named = tree_map_only(Tensor, self.name_of, (args, kwargs))
        self.last_is_factory = False
        part = op.rpartition(".")[2]
        if part == "begin":
            self.names_outside.append(dict(self.names))
        else:  # A block's names end with it, also those that a write gave to a tensor outside.
            self.names = dict(self.names_outside.pop() if part == "end" else self.names_outside[-1])
        self.add(op, named, results, self.marks() if part == "begin" else "")

    def tensors_in_scope(self) -> list[Tensor]:
        return [x for _, x in self.names.values() if isinstance(x, Tensor)]

    def marks(self) -> str:
        return " after_break" * self.after_break + " no_grad" * (not torch.is_grad_enabled())

    def add(self, op: str, named: Any, result: Any, marks: str) -> None:
        names = []
        for y in as_list(result):
            names.append(Name(f"v{len(self.results)}"))
            self.names[id(y)] = (names[-1], y)
            with _disable_current_modes():
                self.results.append(sketch_of(y))
        operands = [x for x in tree_flatten(named)[0] if isinstance(x, Name)]
        origin = self.origins.here()
        self.calls.append({"op": op, "operands": operands, "results": names, "origin": origin})
        comma = "," if isinstance(result, (tuple, list)) else ""
        self.statements.append(f"{', '.join(names)}{comma} = {op}({arguments_text(*named)}){marks}")
        self.after_break = False


class KeepContiguous(TorchFunctionMode):
    """Python skips this call for a contiguous tensor, but a tracer may think it needed."""

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        op = torch.ops.aten.contiguous.default if op is Tensor.contiguous else op
        return op(*args, **(kwargs or {}))


def record_calls(
    names: dict[str, Any],
    harness: Harness,
    binding: int,
    with_constructs: bool,
    below_autograd: bool,
) -> Any:
    given = names["make_inputs"]()[binding]
    harness.reset()
    inputs = list(map(without_subclass, given)) if with_constructs else given
    recorder = Recorder(inputs, Origins(harness), with_constructs)
    for sketch, plain, x in zip(recorder.inputs, inputs, given):
        if sketch:
            sketch.metadata["is_subclass"] = plain is not x
    regions = RegionImporter(recorder.add_delimiter, recorder.tensors_in_scope)
    try:
        with contextlib.ExitStack() as stack:
            stack.enter_context(harness.surroundings())
            if with_constructs:
                stack.enter_context(regions.in_place_of_pytorchs(names))
            stack.enter_context(mock.patch("torch._dynamo.graph_break", recorder.note_break))
            if not below_autograd:
                # Without autograd's keys, a composite operator reaches the recorder whole.
                stack.enter_context(torch._C._AutoDispatchBelowAutograd())
            with KeepContiguous(), recorder:
                result = names["program"](*inputs)
        # A wrapper's calls are recorded as a plain tensor's, so what it holds is no result.
        returned = [recorder.name_of(y) for y in tensors_in(result)]
    except Exception:
        return recorder, None
    return recorder, returned


def record(names: dict[str, Any], binding: int, with_constructs: bool = False) -> dict[str, Any]:
    """With constructs, it keeps what only a compiler takes: regions, subclasses and capturing."""
    harness: Harness = names.get(HARNESS) or Harness(names)
    inputs = names["make_inputs"]()[binding]
    given = [sketch_of(x.detach() if getattr(x, "grad_fn", None) else x) for x in inputs]
    harness.reset()
    with harness.surroundings():
        result = names["program"](*inputs)
    outputs = with_inner_tensors(tensors_in(result))
    if not outputs and not any(harness.paths.values()):
        kinds = ", ".join(type(y).__name__ for y in tree_flatten(result)[0]) or "nothing"
        raise TypeError(f"program() must return tensors, not {kinds}")
    # The backward of a training step has been run, and cannot be run again.
    tensors = {
        "output": [
            sketch_of(y if y.grad_fn and not harness.trains else y.detach()) for y in outputs
        ]
    }
    if "make_tangents" in names:
        tensors["gradient"] = [sketch_of(t) for t in names["make_tangents"](*outputs)]
    device = next(
        (x.device.type for x in [*outputs, *harness.state(inputs)] if x is not None), "cpu"
    )
    own = {id(x) for x in tensors_in(result)}
    are_own = [id(y) in own for y in outputs] if harness.has_wrapper else [True] * len(outputs)
    del result, outputs

    recorder, returned = record_calls(
        names, harness, binding, with_constructs, below_autograd=False
    )
    runs_backward = returned is None
    if runs_backward:
        recorder, returned = record_calls(
            names, harness, binding, with_constructs, below_autograd=True
        )
        for x in filter(None, [*recorder.inputs, *recorder.results]):
            x.metadata["requires_grad"] = False
    tensors.update(value=recorder.inputs, input=given)
    statements = [*recorder.statements, *(f"output {name}" for name in returned or [])]
    return {
        "statements": "" if returned is None else "\n".join(statements),
        "calls": [] if returned is None else recorder.calls,
        "facts": facts_by_role(tensors),
        "results": facts_by_role({"value": recorder.results}),
        "outputs_recorded": [i for i, is_own in enumerate(are_own) if is_own and not runs_backward],
        "ops": sorted(recorder.ops),
        "device": device,
        "parameter_names": [recorder.names.get(id(x), [""])[0] for x in harness.parameters],
        "parameters": len(harness.parameters),
    }
