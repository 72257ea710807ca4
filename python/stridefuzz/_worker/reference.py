"""Runs in float64, from which the oracle learns how far rounding can move each element."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from typing import Any, Iterator, Sequence

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from stridefuzz._worker.case import Case, Function, as_list
from stridefuzz._worker.observe import Observation, observe
from stridefuzz._worker.operator_facts import traits_of
from stridefuzz._worker.pipeline import Interposer, Pipeline
from stridefuzz._worker.tensors import copy_with_storages, widened

# (seed, sign) of the noise. The first run has none. Each pattern runs with both signs, so that a
# tie or a value on a threshold is sure to fall both ways.
NOISES = [(0, 0), (1, 1), (1, -1), (2, 1), (2, -1)]
MANY_ELEMENTS = 1 << 20  # Among so many, one pattern tells the usual spread well enough.


@functools.lru_cache(maxsize=None)
def computes_from_elements(op: Any) -> bool:
    """Whether it neither writes nor views, and gives the same for operands in any layout."""
    is_functional = not any(arg.alias_info for arg in op._schema.arguments)
    return is_functional and "observes_layout" not in traits_of(op)


def map_operands(kind: type, change: Function, arguments: Any) -> Any:
    """For a dispatcher call's arguments, and many times as quick as PyTorch's tree_map_only."""
    if isinstance(arguments, kind):
        return change(arguments)
    if isinstance(arguments, (list, tuple)):
        return type(arguments)([map_operands(kind, change, x) for x in arguments])
    if isinstance(arguments, dict):
        return {name: map_operands(kind, change, x) for name, x in arguments.items()}
    return arguments


def take_values(result: Any, other: Any, operands: Any) -> None:
    """Gives a call's new tensors the values of another's. Later views depend on their layouts."""
    shared = {x.untyped_storage()._cdata for x in as_list(operands) if isinstance(x, Tensor)}
    for ours, theirs in zip(as_list(result), as_list(other)):
        if not isinstance(ours, Tensor) or not isinstance(theirs, Tensor):
            continue
        if ours.shape == theirs.shape and ours.untyped_storage()._cdata not in shared:
            ours.copy_(theirs)


def widened_copy(x: Tensor) -> Tensor:
    return x.to(widened(x.dtype))


class Noisy(Interposer):
    """Computes in float64, on operands that are each off by about one rounding error."""

    def __init__(self, amplitude: float, random: torch.Generator, looks_inside: bool) -> None:
        super().__init__()
        self.amplitude = amplitude
        self.random = random
        self.looks_inside = looks_inside

    def disturb(self, x: Tensor) -> Tensor:
        if not (x.is_floating_point() or x.is_complex()):
            return x
        narrow = torch.complex64 if x.is_complex() else torch.float32  # Much quicker to draw.
        noise = torch.randn(x.shape, dtype=narrow, generator=self.random).to(x.device)
        # The small constant moves exact zeros, which tie and sit on thresholds.
        scale = x.abs().nan_to_num_(0, 0, 0).add_(1e-6)
        return torch.addcmul(x, scale, noise, value=self.amplitude, out=torch.empty_like(x))

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        args, kwargs = map_operands(torch.dtype, widened, (args, kwargs))
        # A case may use tensors, such as a module's buffers, that have not been widened.
        written = args[:1] if op._schema.is_mutable or op.is_view else ()
        args = (*written, *map_operands(Tensor, widened_copy, args[len(written) :]))
        if op._schema.is_mutable and args:
            return op(args[0], *map_operands(Tensor, self.disturb, args[1:]), **kwargs)
        result = op(*args, **kwargs)
        if not self.amplitude or not computes_from_elements(op):
            return result
        # Disturbed operands are dense, so the noise is measured against dense ones. Otherwise a
        # kernel that mishandles gaps would pass for one that is sensitive to rounding.
        calm = op(*map_operands(Tensor, torch.clone, args), **kwargs)
        noisy = op(*map_operands(Tensor, self.disturb, args), **kwargs)
        take_values(result, moved_alike(result, calm, noisy), args)
        if self.looks_inside and op in decomposition_table:
            self.add_inner_errors(result, decomposition_table[op], args, kwargs)
        return result

    def add_inner_errors(self, result: Any, rule: Function, args: Any, kwargs: Any) -> None:
        """Adds what rounding inside the operator does to each result.

        Large terms can cancel there whatever the operands are. The decomposition shows those
        terms. Only its change under noise is used, so a wrong one widens no tolerance.
        """
        with contextlib.suppress(Exception):
            calm = rule(*args, **kwargs)
            with Noisy(self.amplitude, self.random, looks_inside=False):
                noisy = rule(*args, **kwargs)
            take_values(result, moved_alike(result, calm, noisy), args)


def moved_alike(results: Any, calm: Any, noisy: Any) -> list[Tensor | None]:
    """Each result, changed as the noise changed `calm` into `noisy`."""

    def move(exact: Any, before: Any, after: Any) -> Tensor | None:
        if not all(
            isinstance(x, Tensor) and x.shape == exact.shape for x in (exact, before, after)
        ):
            return None
        if exact.is_floating_point() or exact.is_complex():
            return torch.where(after == before, exact, exact + (after - before))  # Infinities stay.
        return torch.where(after == before, exact, after)

    return list(map(move, as_list(results), as_list(calm), as_list(noisy)))


def in_float64(amplitude: float, seed: int) -> Pipeline:
    def run(observe: Function, program: Function, inputs: Sequence[Any]) -> None:
        copies = [
            copy.requires_grad_(x.requires_grad and x.is_leaf) if isinstance(x, Tensor) else x
            for copy, x in zip(copy_with_storages(inputs, widen=True), inputs)
        ]
        with Noisy(amplitude, torch.Generator().manual_seed(seed), looks_inside=True):
            observe(program, copies)

    return Pipeline(run)


def coarsest_precision(eager: Observation) -> float:
    return max(
        (
            torch.finfo(getattr(torch, snapshot.metadata["dtype"])).eps
            for snapshots in eager.tensors.values()
            for snapshot in snapshots
            if snapshot and snapshot.values is not None
            if snapshot.values.is_floating_point() or snapshot.values.is_complex()
        ),
        default=0.0,
    )


@contextlib.contextmanager
def widened_in_place(parameters: Sequence[Tensor]) -> Iterator[None]:
    originals = [p.data for p in parameters]
    try:
        for p in parameters:
            p.data = widened_copy(p.data)
        yield
    finally:
        for p, data in zip(parameters, originals):
            p.data = data


def reference_runs(eager: Observation, case: Case, binding: int) -> Iterator[Observation]:
    """The exact run, and then the noisy ones, which cost several times as much."""

    def make_wide_tangents(*_: Tensor) -> list[Tensor | None]:
        # Drawn for eager's outputs: a seed gives other numbers in another dtype.
        assert case.make_tangents is not None
        tangents = case.make_tangents(*(y and y.values for y in eager.tensors["output"]))
        return [t if t is None else t.to(widened(t.dtype)) for t in tangents]

    inputs = case.make_inputs()[binding]
    wide = dataclasses.replace(case, make_tangents=case.make_tangents and make_wide_tangents)
    amplitude = coarsest_precision(eager)
    elements = sum(x.numel() for x in (*inputs, *case.parameters) if isinstance(x, Tensor))
    for seed, sign in NOISES[:3] if elements > MANY_ELEMENTS else NOISES:
        with widened_in_place(case.parameters):
            run = observe(Observation("ours"), in_float64(sign * amplitude, seed), wide, inputs)
        yield run
