"""Serves from a forked child, so that replacing a dead one costs no second import of PyTorch."""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
import traceback
import warnings
from typing import Any, Callable

import torch

from stridefuzz._worker.running import gpu
from stridefuzz._worker.running.channel import PROGRESS, send

INPUT_CLOSED = 99  # An exit code that no library is likely to use.


def calm_down() -> None:
    """One thread, and no warnings."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # After a fork, the first to ask for PyTorch's thread pool replaces it, with no lock. If that is
    # left to autograd's threads, which start together, the process may abort.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(torch.get_num_threads()))


def answer_requests(greeting: dict[str, Any], handlers: dict[str, Callable[..., Any]]) -> None:
    send(ready=greeting, pid=os.getpid())
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply = handlers[request["ask"]](**request["with"])
        except Exception:
            send(id=request["id"], failure=traceback.format_exc())
            continue
        finally:
            PROGRESS.note()
        send(id=request["id"], reply=reply)


def supervise(serve: Callable[[], None]) -> None:
    gc.freeze()
    gc.enable()
    # The system sends this when the supervisor is killed, and a compiler may still be at work.
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(0, signal.SIGKILL))
    while True:
        child = os.fork()
        if child == 0:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            try:
                serve()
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
