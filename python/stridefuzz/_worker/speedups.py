"""Work of PyTorch's that changes no result, and that a warm worker leaves out."""

from __future__ import annotations

import gc

import torch
from torch._dynamo import guards

ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def skip_bookkeeping(has_cuda: bool) -> None:
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    # After each compile, Dynamo evicts the processor's caches to time its guards for a log.
    vars(guards)["profile_guard_manager"] = lambda *_: 0.0
    if not has_cuda:
        # Until a device is started, seeding it records a stack trace each time.
        for name in vars(torch).keys() & {"cuda", "xpu", "mtia"}:
            getattr(torch, name).manual_seed_all = lambda seed: None
