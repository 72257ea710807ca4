"""Runs repros, each in a new process that has imported PyTorch and done nothing else."""

from __future__ import annotations

import json
import os
import runpy
import signal
import sys

VERDICT = "MISMATCH"  # kReproVerdict in oracle/repro.h.
SAYS_SO = 98  # An exit code that no library is likely to use.


def exit_code_of_repro(path: str, seconds: int) -> int:
    signal.alarm(seconds)
    sys.argv = [path]
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        return SAYS_SO if stop.code == VERDICT else 1
    return 0


def run_each(requests: int, answers: int) -> None:
    with open(requests) as lines:
        for line in lines:
            child = os.fork()
            if child == 0:
                code = 1
                try:
                    code = exit_code_of_repro(*json.loads(line))
                finally:
                    os._exit(code)
            status = os.waitpid(child, 0)[1]
            says_so = os.WIFEXITED(status) and os.WEXITSTATUS(status) == SAYS_SO
            os.write(answers, b"1" if says_so else b"0")


class FreshProcesses:
    """Forks their parent, so it must be made before any program has run."""

    def __init__(self) -> None:
        requests, self.requests = os.pipe()
        self.answers, answers = os.pipe()
        if os.fork() == 0:
            try:
                os.close(self.requests)
                silence = os.open(os.devnull, os.O_RDWR)
                for stream in range(3):
                    os.dup2(silence, stream)
                run_each(requests, answers)
            finally:
                os._exit(0)
        os.close(requests)
        os.close(answers)

    def confirm(self, path: str, seconds: int) -> bool:
        """Whether the repro says, within the time, that its bug is there."""
        os.write(self.requests, json.dumps([path, seconds]).encode() + b"\n")
        return os.read(self.answers, 1) == b"1"
