"""Runs repros, each in a new process that has imported PyTorch and done nothing else."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import runpy
import signal
import sys
import traceback
from typing import Sequence

from stridefuzz._worker.running.caches import forget_graphs
from stridefuzz._worker.running.pipeline import insist_on_compiling
from stridefuzz._worker.serving import extensions

VERDICT = "MISMATCH"  # kReproVerdict in oracle/repro/repro.h.
SAYS_SO = 98  # An exit code that no library is likely to use.
CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS, signal.SIGILL)


def line_that_raised(path: str, error: Exception) -> int:
    """Also prints the traceback, as Python would for the script."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename != path:
        trace = trace.tb_next
    traceback.print_exception(type(error), error, trace)
    return trace.tb_lineno if trace else 0


def exit_code_of_repro(
    path: str, seconds: int, log: str, failing_line: int | None, imports: Sequence[str]
) -> int:
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), stream)
    signal.alarm(seconds)
    sys.argv = [path]
    sys.stdout = open(1, "w", buffering=1, errors="replace", closefd=False)  # noqa: SIM115
    for name in imports:
        extensions.run(name)
    insist_on_compiling()
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        return SAYS_SO if stop.code == VERDICT else 1 if stop.code else 0
    except Exception as error:
        line = line_that_raised(path, error)
        return SAYS_SO if failing_line and line >= failing_line else 1
    return 0


def prepare(imports_compiler: bool, probes_cpu: bool) -> None:
    """Does once what would take each repro many seconds, and runs no operator."""
    if imports_compiler:
        importlib.import_module("torch._inductor.compile_fx")
    for home in ("cpu_vec_isa", "codecache") if probes_cpu else ():  # It moved in PyTorch 2.5.
        getattr(sys.modules.get(f"torch._inductor.{home}"), "valid_vec_isa_list", list)()


def run_each(requests: int, answers: int, imports: Sequence[str]) -> None:
    with open(requests) as lines:
        for line in lines:
            path, seconds, log, failing_line, preparations = json.loads(line)
            with contextlib.suppress(Exception):  # The repro will meet it too, if it matters.
                prepare(**preparations)
            forget_graphs()
            child = os.fork()
            if child == 0:
                code = 1
                try:
                    code = exit_code_of_repro(path, seconds, log, failing_line, imports)
                finally:
                    os._exit(code)
            status = os.waitpid(child, 0)[1]
            forget_graphs()
            if os.WIFEXITED(status):
                code = os.WEXITSTATUS(status)
            else:
                code = SAYS_SO if failing_line == 0 and os.WTERMSIG(status) in CRASHES else 1
            os.write(answers, bytes([code]))


class ForkServer:
    """It is itself forked, so it must be made before any program has run."""

    def __init__(self, imports: Sequence[str]) -> None:
        """Each repro's process first loads `imports`, which this one has not."""
        requests, self.requests = os.pipe()
        self.answers, answers = os.pipe()
        if os.fork() == 0:
            try:
                os.close(self.requests)
                silence = os.open(os.devnull, os.O_RDWR)
                for stream in range(3):
                    os.dup2(silence, stream)
                run_each(requests, answers, imports)
            finally:
                os._exit(0)
        os.close(requests)
        os.close(answers)

    def run(
        self, path: str, seconds: int, log: str, failing_line: int | None, **preparations: bool
    ) -> bool | str | None:
        """Whether the repro's bug is there. None if it does not say so within the time.

        A ShortScript of oracle/repro/repro.h says so in its own way, and has a `failing_line`.
        """
        request = json.dumps([path, seconds, log, failing_line, preparations])
        with contextlib.suppress(BrokenPipeError):
            os.write(self.requests, request.encode() + b"\n")
        answers: dict[bytes, bool | str] = {bytes([SAYS_SO]): True, bytes([0]): False, b"": "gone"}
        return answers.get(os.read(self.answers, 1))
