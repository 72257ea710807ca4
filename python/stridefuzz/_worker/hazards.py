"""Notices writes whose result depends on the order in which a kernel visits the elements."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.case import as_list
from stridefuzz._worker.interposer import Interposer

aten = torch.ops.aten

FILLS = ("fill", "zero", "masked_fill", "index_fill")


def addresses(x: Tensor) -> Tensor:
    count = x.untyped_storage().nbytes() // x.element_size()
    every = torch.arange(count) * x.element_size()
    return every.as_strided(x.shape, x.stride(), x.storage_offset())


def writes_over_itself(target: Tensor, operands: list[Any]) -> bool:
    written = addresses(target)
    read = [
        addresses(x)
        for x in operands
        if isinstance(x, Tensor) and x.untyped_storage()._cdata == target.untyped_storage()._cdata
    ]
    return written.unique().numel() < written.numel() or any(
        not torch.equal(other, written) and torch.isin(other, written).any() for other in read
    )


def writes_an_index_twice(name: str, given: dict[str, Any]) -> bool:
    """Counts the writes to each element, with the operator's accumulating form."""
    source = next((given[key] for key in ("values", "src", "source") if key in given), None)
    if not isinstance(source, Tensor) or given.get("accumulate") or given.get("reduce"):
        return False
    if not source.numel() or (source == source.flatten()[0]).all():
        return False
    zeros, ones = (torch.zeros_like(x, dtype=torch.float32) for x in (given["self"], source))
    ones += 1
    if "index_put" in name:
        counts = aten.index_put(zeros, given["indices"], ones, True)
    elif name == "put":
        counts = aten.put(zeros, given["index"], ones, True)
    else:
        add = aten.scatter_add if name == "scatter" else aten.index_add
        counts = add(zeros, given["dim"], given["index"], ones)
    return bool((counts > 1).any())


class Hazards(Interposer):
    """Raises on such a write."""

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = op.overloadpacket.__name__.strip("_")
        given = {**dict(zip((a.name for a in op._schema.arguments), args)), **kwargs}
        is_indexed = name in ("put", "scatter", "index_copy") or "index_put" in name
        if op.namespace == "aten" and is_indexed and writes_an_index_twice(name, given):
            raise OrderDependent
        result = op(*args, **kwargs)
        changes_elements = op._schema.is_mutable and torch.Tag.inplace_view not in op.tags
        if changes_elements and name not in FILLS and isinstance(result, Tensor):
            copies_one_number = name == "copy" and given["src"].numel() == 1
            if not copies_one_number and writes_over_itself(result, as_list(args)):
                raise OrderDependent
        return result


class OrderDependent(Exception):
    pass
