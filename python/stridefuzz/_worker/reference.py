"""Runs in float64, from which the oracle learns how far rounding can move each element."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any, ContextManager, Iterator, Sequence

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from stridefuzz._worker.case import Case, Function, as_list
from stridefuzz._worker.interposer import Interposer
from stridefuzz._worker.observe import Observation, observe
from stridefuzz._worker.pipelines import Pipeline, decomposes, ignores_layout
from stridefuzz._worker.tensors import copy_with_storages, map_operands, take_values, widened

# (seed, sign) of the noise. The first run has none. Each pattern runs with both signs, so that a
# tie or a value on a threshold is sure to fall both ways.
NOISES = [(0, 0), (1, 1), (1, -1), (2, 1), (2, -1)]
MANY_ELEMENTS = 1 << 20  # Among so many, one pattern tells the usual spread well enough.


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
        if not self.amplitude or not ignores_layout(op):
            return result
        # Disturbed operands are dense, so the noise is measured against dense ones. Otherwise a
        # kernel that mishandles gaps would pass for one that is sensitive to rounding.
        calm = op(*map_operands(Tensor, torch.clone, args), **kwargs)
        noisy = op(*map_operands(Tensor, self.disturb, args), **kwargs)
        take_values(result, moved_alike(result, calm, noisy), args)
        if self.looks_inside and decomposes(op):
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


class Reference(Pipeline):
    def __init__(self, amplitude: float, seed: int) -> None:
        self.mode = Noisy(amplitude, torch.Generator().manual_seed(seed), looks_inside=True)

    def adopt(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        copies = copy_with_storages(inputs, widen=True)
        return [
            copy.requires_grad_(x.requires_grad and x.is_leaf) if isinstance(x, Tensor) else x
            for copy, x in zip(copies, inputs)
        ]

    def running(self) -> ContextManager[Any]:
        return self.mode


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
            run = observe(Observation("reference"), Reference(sign * amplitude, seed), wide, inputs)
        yield run
