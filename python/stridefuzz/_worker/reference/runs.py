"""The runs in float64 of a program or a case."""

from __future__ import annotations

from typing import Iterator

import torch
from torch import Tensor

from stridefuzz._worker.reference.noisy import MANY_ELEMENTS, NOISES, Noisy
from stridefuzz._worker.running.case import Case
from stridefuzz._worker.running.observe import Observation, observe_under

RUNS_IF_MANY = 3


def elements_of(case: Case, binding: int) -> int:
    tensors = (*case.make_inputs()[binding], *case.parameters)
    return sum(x.numel() for x in tensors if isinstance(x, Tensor))


def reference_runs(
    case: Case, binding: int, least_noise: float, may_flush: bool
) -> Iterator[Observation]:
    """The exact run, and then the noisy ones, which cost several times as much."""
    for number, (seed, sign) in enumerate(NOISES):
        if number == RUNS_IF_MANY and elements_of(case, binding) > MANY_ELEMENTS:
            return
        random = torch.Generator().manual_seed(seed)
        mode = Noisy(sign, random, least_noise, seed == 1, may_flush and sign < 0)
        yield observe_under(mode, case, binding, mode.shadows)
