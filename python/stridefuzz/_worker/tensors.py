"""Recording and copying tensors without disturbing the run that made them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._mode_utils import no_dispatch


def concrete(size: Any) -> int:
    """int() would do, but it adds a guard and so changes what is traced next."""
    hint = size if isinstance(size, int) else size.node.hint
    if hint is None:
        raise NotImplementedError("a size that depends on data cannot be compared")
    return int(hint)


@dataclass
class Snapshot:
    """A tensor as it was at one moment."""

    metadata: dict[str, Any]
    storage: Any  # Held, so that its address is not used again.
    values: Tensor | None

    @staticmethod
    def of(tensor: Any) -> Snapshot | None:
        if not isinstance(tensor, Tensor):
            return None
        sizes, strides, offset = list(tensor.shape), list(tensor.stride()), tensor.storage_offset()
        is_fake = type(tensor) is not Tensor and isinstance(tensor, FakeTensor)
        if is_fake:
            sizes, strides = list(map(concrete, sizes)), list(map(concrete, strides))
            offset = concrete(offset)
        storage = tensor.untyped_storage()
        metadata = {
            "geometry": {"sizes": sizes, "strides": strides, "offset": offset},
            "dtype": str(tensor.dtype).partition(".")[2],
            "requires_grad": tensor.requires_grad,
            "is_view": tensor._is_view(),
            "written": tensor._version > 0,
            "conj": tensor.is_conj(),
            "neg": tensor.is_neg(),
        }
        values = None
        if not is_fake and not tensor.is_meta:
            metadata["storage"] = storage.nbytes() // tensor.element_size()
            with no_dispatch():
                values = contiguous_copy(tensor.detach())
                if values.dtype == torch.complex32:  # Hardly any kernel takes it.
                    values = values.to(torch.complex64)
        return Snapshot(metadata, storage, values)


def contiguous_copy(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


def copy_with_storages(tensors: Sequence[Any], widen: bool = False) -> list[Any]:
    """Leaves with the same layouts, values and aliasing; in double precision if `widen`."""
    storages: dict[int, Any] = {}

    def copy_of(x: Tensor) -> Tensor:
        dtype = widened(x.dtype) if widen else x.dtype
        storage = x.untyped_storage()
        if storage._cdata not in storages:
            whole = torch.empty(0, dtype=x.dtype if widen else torch.uint8, device=x.device)
            whole = whole.set_(storage).to(dtype if widen else torch.uint8, copy=True)
            storages[storage._cdata] = whole.untyped_storage()
        copy = torch.empty(0, dtype=dtype, device=x.device)
        copy.set_(storages[storage._cdata], x.storage_offset(), x.shape, x.stride())
        torch._C._set_conj(copy, x.is_conj())
        torch._C._set_neg(copy, x.is_neg())
        return copy

    return [copy_of(x) if isinstance(x, Tensor) else x for x in tensors]


def widened(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype
