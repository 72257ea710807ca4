"""Recording and copying tensors without disturbing the run that made them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._mode_utils import no_dispatch

from stridefuzz._worker.running.gpu import IS_MOCK
from stridefuzz.harness import inner_tensors

# Hardly any kernel takes these, so their values are kept in another dtype.
KEPT_AS = {
    "complex32": torch.complex64,
    "float8_e4m3fn": torch.float32,
    "float8_e5m2": torch.float32,
    "uint16": torch.int64,
    "uint32": torch.int64,
    "uint64": torch.int64,
}


class DataDependentSize(Exception):
    """pipelines/refusals.cpp knows it by this name."""


# From PyTorch 2.16 on, a fake tensor may be of the type Tensor.
is_fake_in_cpp = getattr(torch._C, "_is_fake_tensor", lambda x: False)


def is_fake(x: Tensor) -> bool:
    return is_fake_in_cpp(x) if type(x) is Tensor else isinstance(x, FakeTensor)


def is_strided(x: Tensor) -> bool:
    return x.layout == torch.strided and not x.is_quantized


def without_subclass(x: Any) -> Any:
    """A wrapper stands for the first tensor in it."""
    if not isinstance(x, Tensor) or type(x) in (Tensor, torch.nn.Parameter, FakeTensor):
        return x
    x = next((y for y in inner_tensors(x) if y.shape == x.shape and y.dtype == x.dtype), x)
    with torch._C.DisableTorchFunctionSubclass():
        return (
            x.as_subclass(Tensor) if type(x).__torch_dispatch__ is Tensor.__torch_dispatch__ else x
        )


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
    def of(tensor: Any, is_final: bool = False) -> Snapshot | None:
        """Nothing will write to a final tensor, so it need not be copied."""
        if not isinstance(tensor, Tensor):
            return None
        if not is_strided(tensor):  # Only its values are compared.
            tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        sizes, strides, offset = list(tensor.shape), list(tensor.stride()), tensor.storage_offset()
        has_memory = not is_fake(tensor) and not tensor.is_meta
        if not has_memory:
            sizes, strides = list(map(concrete, sizes)), list(map(concrete, strides))
            offset = concrete(offset)
        plain = tensor if type(tensor) is Tensor else without_subclass(tensor)
        storage = plain.untyped_storage()
        has_memory = has_memory and not inner_tensors(plain)  # None of them is like it.
        metadata: dict[str, Any] = {
            "geometry": {"sizes": sizes, "strides": strides, "offset": offset},
            "dtype": str(tensor.dtype).partition(".")[2],
            "device": str(tensor.device),
            "requires_grad": tensor.requires_grad,
            "is_view": tensor._is_view(),
            "written": not tensor.is_inference() and tensor._version > 0,
            "conj": tensor.is_conj(),
            "neg": tensor.is_neg(),
        }
        values = None
        if has_memory:
            metadata["storage"] = storage.nbytes() // tensor.element_size()
        if has_memory and not (IS_MOCK and tensor.is_cuda):
            with no_dispatch():
                # On a GPU, each question about the values would wait for it.
                is_plain = is_final and not plain.is_conj() and not plain.is_neg()
                values = (Tensor.contiguous if is_plain else contiguous_copy)(plain.detach()).cpu()
                if metadata["dtype"] in KEPT_AS:
                    values = values.to(KEPT_AS[metadata["dtype"]])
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
