"""Work of PyTorch's that changes no result, and that a warm worker leaves out."""

from __future__ import annotations

import gc
import sys

import torch
from torch._dynamo import guards

ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def list_composites_once() -> None:
    """Lowering an exported program looks all composite operators up, once for each namespace."""
    names = getattr(sys.modules.get("torch._export.utils"), "__dict__", {})
    look_up = names.get("_materialize_cpp_cia_ops")
    listed: list[str] = []

    def if_changed() -> None:
        now = torch._C._dispatch_get_registrations_for_dispatch_key("CompositeImplicitAutograd")
        if look_up and now != listed:
            look_up()
            listed[:] = now

    if look_up:
        names["_materialize_cpp_cia_ops"] = if_changed


def skip_bookkeeping(has_cuda: bool) -> None:
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    # After each compile, Dynamo evicts the processor's caches to time its guards for a log.
    vars(guards)["profile_guard_manager"] = lambda *_: 0.0
    if hasattr(torch._dynamo.config, "run_gc_after_compile"):
        torch._dynamo.config.run_gc_after_compile = False
    list_composites_once()
    if not has_cuda:
        # Until a device is started, seeding it records a stack trace each time.
        for name in vars(torch).keys() & {"cuda", "xpu", "mtia"}:
            getattr(torch, name).manual_seed_all = lambda seed: None
