"""Recording and copying tensors without disturbing the run that made them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._mode_utils import no_dispatch


class DataDependentSize(Exception):
    """pipelines/refusals.cpp knows it by this name."""


def is_strided(x: Tensor) -> bool:
    return x.layout == torch.strided and not x.is_quantized


def concrete(size: Any) -> int:
    """int() would do, but it adds a guard and so changes what is traced next."""
    hint = size if isinstance(size, int) else size.node.hint
    if hint is None:
        raise DataDependentSize("a size that depends on data cannot be compared")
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
        if not is_strided(tensor):  # Only its values are compared.
            tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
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


def unexpanded(x: Tensor, strides: Sequence[int]) -> Tensor:
    return x[tuple(slice(None if stride else 1) for stride in strides)]


def whole_storage(x: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.empty(0, dtype=dtype, device=x.device).set_(x.untyped_storage())


def laid_out_like(x: Tensor, memory: Tensor, dtype: torch.dtype) -> Tensor:
    like = torch.empty(0, dtype=dtype, device=x.device)
    like.set_(memory.untyped_storage(), x.storage_offset(), x.shape, x.stride())
    torch._C._set_conj(like, x.is_conj())
    torch._C._set_neg(like, x.is_neg())
    return like


def copy_with_storages(tensors: Sequence[Any]) -> list[Any]:
    """Leaves with the same layouts, values and aliasing."""
    copies: dict[int, Tensor] = {}

    def copy_of(x: Tensor) -> Tensor:
        if not is_strided(x):
            return x.detach().clone()
        address = x.untyped_storage()._cdata
        if address not in copies:
            copies[address] = whole_storage(x, torch.uint8).clone()
        return laid_out_like(x, copies[address], x.dtype)

    return [copy_of(x) if isinstance(x, Tensor) else x for x in tensors]
