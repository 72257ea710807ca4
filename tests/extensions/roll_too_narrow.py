"""An incomplete fix of roll-stride: right for 4-d channels_last only."""

import warnings

import torch
import torch._refs
from torch._decomp import decomposition_table

op = torch.ops.aten.roll.default
old = decomposition_table[op]


def roll(a, shifts, dims=()):
    r = old(a, shifts, dims)
    cl = (
        a.dim() == 4
        and len(dims)
        and not a.is_contiguous()
        and a.is_contiguous(memory_format=torch.channels_last)
    )
    return r.contiguous(memory_format=torch.channels_last) if cl else r


decomposition_table[op] = roll
op.py_kernels[torch._C.DispatchKey.Meta] = roll
op._dispatch_cache.clear()
lib = torch.library.Library("aten", "IMPL", "Meta")

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    lib.impl("roll", roll, allow_override=True)
