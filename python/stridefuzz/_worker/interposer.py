"""The base of our dispatch modes."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class Interposer(TorchDispatchMode):
    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # Under any mode, a kernel may be handed these storageless zeros, and crashes on them.
        if op is torch.ops.aten._efficientzerotensor.default:
            return torch.ops.aten.zeros.default(*args, **(kwargs or {}))
        return self.call(op, args, kwargs or {})
