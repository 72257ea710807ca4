"""The runs in float64 of a program or a case."""

from __future__ import annotations

import itertools
from typing import Iterator

import torch
from torch import Tensor

from stridefuzz._worker.reference.kinks import Picker
from stridefuzz._worker.reference.noisy import MANY_ELEMENTS, NOISES, Noisy
from stridefuzz._worker.running.case import Case
from stridefuzz._worker.running.observe import Observation, observe_under

RUNS_IF_MANY = 3
MOST_CANDIDATES = 64
FURTHER_NOISES = list(itertools.product(range(3, 15), (1, -1)))


def elements_of(case: Case, binding: int) -> int:
    tensors = (*case.make_inputs()[binding], *case.parameters)
    return sum(x.numel() for x in tensors if isinstance(x, Tensor))


def has_nan(run: Observation) -> bool:
    snapshots = filter(None, itertools.chain(*run.tensors.values()))
    return any(x.values.isnan().any() for x in snapshots if x.values is not None)


def reference_runs(
    case: Case, binding: int, least_noise: float, may_flush: bool
) -> Iterator[Observation]:
    """The exact run, and then the noisy ones, which cost several times as much."""
    for number, (seed, sign) in enumerate(NOISES):
        if number == RUNS_IF_MANY and elements_of(case, binding) > MANY_ELEMENTS:
            return
        random = torch.Generator().manual_seed(seed)
        mode = Noisy(sign, random, least_noise, seed == 1, may_flush and sign < 0)
        run = observe_under(mode, case, binding, mode.shadows)
        run.has_turned = mode.has_turned
        if mode.has_unknowns and has_nan(run):
            run.error = {"type": "Redrawn"}
        yield run
        del run  # It may hold a model's gradients in float64.


def runs_through_ties(case: Case, binding: int, least_noise: float) -> Iterator[Observation]:
    """Each element that is nearly the greatest, or the least, is taken for it in turn."""
    for picker in map(Picker, range(MOST_CANDIDATES)):
        mode = Noisy(1, torch.Generator().manual_seed(1), least_noise, picker=picker)
        yield observe_under(mode, case, binding, mode.shadows)
        if picker.rank + 1 >= picker.most_candidates:
            return


def runs_with_other_noise(case: Case, binding: int, least_noise: float) -> Iterator[Observation]:
    for seed, sign in FURTHER_NOISES:
        mode = Noisy(sign, torch.Generator().manual_seed(seed), least_noise)
        yield observe_under(mode, case, binding, mode.shadows)
