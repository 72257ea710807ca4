"""A warm worker. docs/architecture.md describes the messages that it exchanges."""

from __future__ import annotations

from typing import Any, Sequence

import torch
import torch._dynamo

from stridefuzz._worker.operators.operator_facts import registered_names
from stridefuzz._worker.running import canary, gpu
from stridefuzz._worker.serving import extensions
from stridefuzz._worker.serving.environment import versions
from stridefuzz._worker.serving.fork_server import ForkServer
from stridefuzz._worker.serving.handlers import handlers
from stridefuzz._worker.serving.speedups import skip_bookkeeping
from stridefuzz._worker.serving.supervision import answer_requests, calm_down, supervise


def serve(
    device: str, imports: Sequence[str], built_in: set[str], loaded: dict[str, Any] | None
) -> None:
    """`loaded` is None if the imports have been left to this process."""
    by_name = handlers(ForkServer([] if loaded else imports))
    loaded = loaded or extensions.load(imports, built_in)
    # Asked only here: a process that has touched CUDA cannot fork.
    why_no_cuda = "it was not asked for" if device == "cpu" else gpu.why_no_cuda()
    has_cuda = not why_no_cuda
    if has_cuda:
        # Whether cuDNN rounds to TF32 depends on the layout, and would pass for a wrong value.
        torch.backends.cudnn.allow_tf32 = False
    skip_bookkeeping(has_cuda)
    about = {
        "torch": torch.__version__,
        "device": "cpu" if why_no_cuda else "cuda-mock" if gpu.IS_MOCK else "cuda",
        "why_no_cuda": why_no_cuda,
        "is_exclusive": has_cuda and gpu.is_exclusive(),
        "versions": versions(why_no_cuda),
    }
    answer_requests({**about, **loaded}, by_name)


def run_worker(device: str, *imports: str) -> None:
    calm_down()
    built_in = registered_names()
    canary.register()
    # An import may start CUDA, which no forked child could then use.
    puts_off = bool(imports) and device != "cpu" and gpu.is_there()
    loaded = None if puts_off else extensions.load(imports, built_in)
    supervise(lambda: serve(device, imports, built_in, loaded))
