"""A fix of roll-stride that goes too far: eager is contiguous for some of these calls."""

import warnings

import torch
import torch._refs
from torch._decomp import decomposition_table

op = torch.ops.aten.roll.default
old = decomposition_table[op]


def roll(a, shifts, dims=()):
    r = old(a, shifts, dims)
    f = torch._prims_common.suggest_memory_format(a) if len(dims) else torch.contiguous_format
    return r.contiguous(memory_format=f)


decomposition_table[op] = roll
op.py_kernels[torch._C.DispatchKey.Meta] = roll
op._dispatch_cache.clear()
lib = torch.library.Library("aten", "IMPL", "Meta")

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    lib.impl("roll", roll, allow_override=True)
