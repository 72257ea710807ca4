"""A call that writes to contiguous copies, of which only the operands' own elements come back."""

from typing import Any

import torch
from torch.utils._pytree import tree_flatten
from torch.utils._pytree import tree_map_only


def padded_copy(x: Any) -> Any:
    room = x.numel() + 64  # for what is written beyond it
    return x.new_zeros(3 * room)[room : room + x.numel()].view(x.shape).copy_(x)


def checked(op: Any, given: Any) -> Any:
    copies = tree_map_only(torch.Tensor, padded_copy, given)
    written = [x.name for x in op._schema.arguments if x.alias_info and x.alias_info.is_write]
    result = op(**copies) if written else op(**given)
    pairs = zip(
        *(tree_flatten([side.get(name) for name in written])[0] for side in (given, copies))
    )
    originals = {id(copy): x.copy_(copy) for x, copy in pairs if x is not None}
    return tree_map_only(torch.Tensor, lambda y: originals.get(id(y), y), result)
