"""With the option worker.guards, Inductor's buffers on the CPU show what a kernel does wrong."""

import contextlib
from typing import Any, Iterator
from unittest import mock

import holes as hole
import torch

if hole.guards:
    buffers: Any = []

    @contextlib.contextmanager
    def guarded_buffers() -> Iterator[None]:
        """Memory that no kernel writes shows as NaN, or -1. A write past a buffer's end raises."""
        home: Any = torch._C._dynamo.guards

        def allocate(sizes: Any, strides: Any, dtype: Any) -> Any:
            length = 0 if 0 in sizes else 1 + sum((n - 1) * s for n, s in zip(sizes, strides))
            with torch._C._DisableTorchDispatch():
                memory: Any = torch.empty(length + 64, dtype=dtype, device="cpu")
                memory.untyped_storage().fill_(1 if dtype == torch.bool else 255)
                guard = memory[length:].view(torch.uint8)
                buffers.append((guard, guard.clone()))
                return memory.as_strided(sizes, strides).data

        buffers.clear()
        with mock.patch.object(home, "_empty_strided_cpu", allocate, create=True):
            yield
        if not all(torch.equal(*x) for x in buffers):
            raise AssertionError("a kernel writes past the end of its buffer")
        buffers.clear()
