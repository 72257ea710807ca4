"""Inductor's and AOT Autograd's caches of whole graphs."""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Iterator

from stridefuzz._worker.running.pipeline import settings_restored

# The worker's own. It is read before a user's file can point it at the user's cache.
FOLDER = os.environ.get("TORCHINDUCTOR_CACHE_DIR")
SWITCHES = [
    ("torch._inductor.config", "fx_graph_cache"),
    ("torch._functorch.config", "enable_autograd_cache"),
]


def forget_graphs() -> None:
    """Compiled kernels stay, since their source is their key."""
    for name in ("fxgraph", "aotautograd") if FOLDER else ():
        shutil.rmtree(f"{FOLDER}/{name}", ignore_errors=True)


@contextlib.contextmanager
def graph_caches(as_for_user: bool) -> Iterator[None]:
    """They start empty, since a graph of another run would not be this PyTorch's own work.

    A user's case has them as its own run would. For any other program they would only cost time.
    """
    forget_graphs()
    try:
        with settings_restored([] if as_for_user else SWITCHES, to=False):
            yield
    finally:
        forget_graphs()
