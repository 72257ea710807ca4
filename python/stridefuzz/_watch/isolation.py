"""Runs a user's Python in a forked child, which can change nothing outside itself."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import pickle
import select
import signal
import stat
import sys
import time
from pathlib import Path
from typing import Any, Callable, NoReturn

import torch

from stridefuzz._local.measure import NotChecked, why_not

# Of Python's audit events. The others change nothing outside the process.
EFFECTS = {"os.remove", "os.rename", "os.rmdir", "os.link", "os.symlink", "os.truncate", "os.chmod"}
EFFECTS |= {"os.system", "os.exec", "os.fork", "os.posix_spawn", "os.kill", "os.killpg"}
EFFECTS |= {"subprocess.Popen", "socket.connect", "socket.sendto", "socket.bind", "sqlite3.connect"}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
SOFT_PAUSE = 1
SECONDS_ASLEEP = 5  # It then waits for a thread that only its parent has.


def can_fork() -> bool:
    """A child cannot use its parent's GPU."""
    return not torch.cuda.is_initialized()


def start_autograd_without_threads() -> None:
    """The first backward starts a thread for each device, and then no child can run a backward.

    Where there is no GPU, fake tensors register a pretended one, so this has to come before them.
    """
    if torch.cuda.device_count() == 0 and not torch._C._are_functorch_transforms_active():
        x = torch.ones((), device="cpu", requires_grad=True)
        torch.autograd.grad(x, x)


def reply_and_end(pipe: int, reply: Any) -> NoReturn:
    try:
        with open(pipe, "wb") as file:
            pickle.dump(reply, file)
    finally:
        os._exit(0)


def cut_off(pipe: int) -> None:
    def refuse(what: str) -> Callable[..., NoReturn]:
        return lambda *_, **__: reply_and_end(pipe, NotChecked(f"it {what}"))

    def audit(event: str, arguments: Any) -> None:
        is_write = event == "open" and isinstance(arguments[0], (str, bytes, os.PathLike))
        if event in EFFECTS or (is_write and arguments[2] & WRITING and arguments[0] != os.devnull):
            refuse("writes files, or starts or calls other processes")()

    nowhere = os.open(os.devnull, os.O_RDWR)
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # That of the listing is closed by now.
            if number != pipe and not stat.S_ISDIR(os.fstat(number).st_mode):
                os.dup2(nowhere, number)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    torch._C.PyTorchFileWriter = refuse("writes files")  # type: ignore[misc, assignment]
    library = sys.modules[__name__].__dict__["library"] = torch.library.Library("c10d", "IMPL")
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("c10d::"):
            library.impl(name[len("c10d::") :], refuse("talks to other processes"), "CPU")
    gc.freeze()  # The finalisers of the parent's garbage are the parent's to run.
    sys.addaudithook(audit)


def ticks_of(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]


def read_reply(pipe: int, pid: int, seconds: float) -> bytes:
    deadline, ticks = time.monotonic() + seconds, None
    waiting = select.poll()
    waiting.register(pipe)
    while not waiting.poll(1000 * SECONDS_ASLEEP):
        if time.monotonic() > deadline:
            raise NotChecked("it takes longer than --timeout")
        before, ticks = ticks, ticks_of(pid)
        if ticks == before:
            raise NotChecked("it waits for another thread or process")
    with open(pipe, "rb", closefd=False) as file:
        return file.read()


def in_child(work: Callable[[], Any], seconds: float) -> Any:
    """Raises NotChecked if it fails there."""
    ours, theirs = os.pipe()
    random = sys.modules["random"]
    state = random.getstate()
    # A child would wait for ever for the threads of OpenMP's pool. With fewer of its own, it would
    # fail Dynamo's guards. The pool is made again when it is next needed.
    getattr(ctypes.CDLL(None), "omp_pause_resource_all", int)(SOFT_PAUSE)
    if (pid := os.fork()) == 0:
        try:
            random.setstate(state)  # Python seeds a child anew.
            Path("/proc/self/oom_score_adj").write_text("1000")
            cut_off(theirs)
            reply_and_end(theirs, work())
        except BaseException as error:
            reply_and_end(theirs, NotChecked(why_not(error)))
    os.close(theirs)
    try:
        text = read_reply(ours, pid, seconds)
    finally:
        os.close(ours)
        with contextlib.suppress(OSError):  # The script may reap all children itself.
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    reply = pickle.loads(text) if text else NotChecked("its process died")
    if isinstance(reply, NotChecked):
        raise reply
    return reply
