"""A case's state after a run. Weights are too large to record while they are unchanged."""

from __future__ import annotations

import dataclasses
from typing import Any, Sequence

import torch
from torch import Tensor

from stridefuzz._worker.running.gpu import IS_MOCK
from stridefuzz._worker.running.tensors import Snapshot, laid_out_like
from stridefuzz.harness import Harness, address_of


def changed_state(harness: Harness, inputs: Sequence[Any], intact: set[int]) -> list[Tensor | None]:
    """None stands for a tensor that is as it was before the run, or for an absent gradient.

    Each storage that is compared, and found unchanged, is added to `intact`.
    """

    def if_changed(x: Tensor | None, before: Tensor | None) -> Tensor | None:
        if before is None:
            return x
        if x is None:
            return before.new_empty(0, 0)  # It is gone, which shows as other sizes.
        if address_of(x) != address_of(before) or x.shape != before.shape:
            return x
        if IS_MOCK and x.is_cuda:
            return None
        if address_of(x) not in intact and not harness.is_as_it_was(x):
            return x
        intact.add(address_of(x))
        return None

    return list(map(if_changed, harness.state(inputs), map(harness.constants.get, harness.paths)))


def zeros_like(snapshot: Snapshot) -> Snapshot | None:
    """No gradient and a gradient of zeros mean the same."""
    if snapshot.values is None:
        return None
    return dataclasses.replace(snapshot, values=torch.zeros_like(snapshot.values))


def unrecorded_state(harness: Harness, index: int, other: Snapshot) -> Snapshot | None:
    """What None stands for in one run, where another run has recorded `other`."""
    path = list(harness.paths)[index]
    if path not in harness.constants:
        return zeros_like(other) if path[-1] == "grad" else None
    view = harness.constants[path]
    before = harness.copies[address_of(view)][1].to(view.device)
    return Snapshot.of(laid_out_like(view, before, view.dtype), is_final=True)
