"""A warm worker. docs/architecture.md describes the messages that it exchanges."""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
import traceback
import warnings
from typing import Any, Sequence

import torch
import torch._dynamo

from stridefuzz._worker.operators.operator_facts import registered_names
from stridefuzz._worker.running import canary, gpu
from stridefuzz._worker.running.channel import PROGRESS, send
from stridefuzz._worker.serving import extensions
from stridefuzz._worker.serving.environment import versions
from stridefuzz._worker.serving.fork_server import ForkServer
from stridefuzz._worker.serving.handlers import handlers
from stridefuzz._worker.serving.speedups import skip_bookkeeping

INPUT_CLOSED = 99  # An exit code that no library is likely to use.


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
    send(ready={**about, **loaded}, pid=os.getpid())
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply = by_name[request["ask"]](**request["with"])
        except Exception:
            send(id=request["id"], failure=traceback.format_exc())
            continue
        finally:
            PROGRESS.note()
        send(id=request["id"], reply=reply)


def supervise(device: str, *imports: str) -> None:
    """Serve from a forked child, so that replacing a dead one costs no second import of PyTorch."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # After a fork, the first to ask for PyTorch's thread pool replaces it, with no lock. If that is
    # left to autograd's threads, which start together, the process may abort.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(torch.get_num_threads()))
    built_in = registered_names()
    canary.register()
    # An import may start CUDA, which no forked child could then use.
    puts_off = bool(imports) and device != "cpu" and gpu.is_there()
    loaded = None if puts_off else extensions.load(imports, built_in)
    gc.freeze()
    gc.enable()
    # The system sends this when the supervisor is killed, and a compiler may still be at work.
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(0, signal.SIGKILL))
    while True:
        child = os.fork()
        if child == 0:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            try:
                serve(device, imports, built_in, loaded)
            except Exception:  # Shutting down would print more, and hide this last line.
                traceback.print_exc()
                os._exit(1)
            os._exit(INPUT_CLOSED)
        _, status = os.waitpid(child, 0)
        if os.WIFSIGNALED(status):
            ending = signal.Signals(os.WTERMSIG(status)).name
        elif os.WEXITSTATUS(status) == INPUT_CLOSED:
            os._exit(0)
        elif os.WEXITSTATUS(status) == gpu.DEAD_CONTEXT:
            ending = "a fatal CUDA error"
        else:
            ending = f"exit code {os.WEXITSTATUS(status)}"
        send(died=ending, progress=PROGRESS.last())
        PROGRESS.note()
