"""A whole fix of roll-stride. Eager joins two slices for each dimension, so cat sets the layout."""

import warnings

import torch
from torch._decomp import decomposition_table
from torch._prims_common import suggest_memory_format

op = torch.ops.aten.roll.default
old = decomposition_table[op]


def as_list(numbers):
    return list(numbers) if isinstance(numbers, (list, tuple)) else [numbers]


def roll(a, shifts, dims=()):
    if not as_list(dims) or not a.dim() or not a.numel():
        return old(a, shifts, dims)
    for shift, dim in zip(as_list(shifts), as_list(dims)):
        start = (a.size(dim) - shift) % a.size(dim)
        parts = a.narrow(dim, start, a.size(dim) - start), a.narrow(dim, 0, start)
        formats = set(map(suggest_memory_format, parts))
        layout = formats.pop() if len(formats) == 1 else torch.contiguous_format
        a = old(a, [shift], [dim]).clone(memory_format=layout)
    return a


decomposition_table[op] = roll
op.py_kernels[torch._C.DispatchKey.Meta] = roll
op._dispatch_cache.clear()
library = torch.library.Library("aten", "IMPL", "Meta")
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    library.impl("roll", roll, allow_override=True)
