"""A call that can neither write to an operand nor return it, unless its schema says that it may."""

from typing import Any

import torch
from torch.utils._pytree import tree_map_only


def private_copy(x: Any) -> Any:
    storage = x.untyped_storage().clone()
    like = x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())
    like = like.conj() if x.is_conj() else like
    return like._neg_view() if x.is_neg() else like


def checked(op: Any, given: Any) -> Any:
    undeclared = {x.name for x in op._schema.arguments if x.alias_info is None}
    copies = tree_map_only(
        torch.Tensor, private_copy, {x: given[x] for x in given.keys() & undeclared}
    )
    return op(**{**given, **copies})
