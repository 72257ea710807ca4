"""Operators that are wrong on purpose. A worker that cannot see these can see nothing."""

from __future__ import annotations

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from stridefuzz.tensors import contiguous_copy

LIBRARY = torch.library.Library("stridefuzz", "DEF")


def read_as_contiguous(x: Tensor) -> Tensor:
    return x.as_strided(x.shape, contiguous_copy(x).stride()).clone()


def register() -> None:
    # Eager's result is contiguous, while both predictions keep the operand's layout.
    LIBRARY.define("planted(Tensor x) -> Tensor")
    LIBRARY.impl("planted", contiguous_copy, "CompositeExplicitAutograd")
    LIBRARY.impl("planted", torch.empty_like, "Meta")
    decomposition_table[torch.ops.stridefuzz.planted.default] = torch.clone
    # A kernel that takes no notice of its operand's strides.
    LIBRARY.define("misread(Tensor x) -> Tensor")
    LIBRARY.impl("misread", read_as_contiguous, "CompositeExplicitAutograd")
