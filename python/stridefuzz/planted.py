"""An operator that is wrong on purpose. A worker that cannot see this one can see nothing."""

from __future__ import annotations

import torch
from torch import Tensor
from torch._decomp import decomposition_table

LIBRARY = torch.library.Library("stridefuzz", "DEF")


def contiguous_copy(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def register() -> None:
    """Eager's result is contiguous, while both predictions keep the operand's layout."""
    LIBRARY.define("planted(Tensor x) -> Tensor")
    LIBRARY.impl("planted", contiguous_copy, "CompositeExplicitAutograd")
    LIBRARY.impl("planted", torch.empty_like, "Meta")
    decomposition_table[torch.ops.stridefuzz.planted.default] = torch.clone
