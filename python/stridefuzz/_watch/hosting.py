"""Watching from inside a process, which then starts the supervisor itself."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import threading

from stridefuzz import command
from stridefuzz._watch.interception import Interception


class Host:
    def __init__(self, *options: str | os.PathLike[str]) -> None:
        """The supervisor says where to find it, and goes on to its report once its input ends."""
        self.process = subprocess.Popen(
            [command.binary(), "watch", "--hosted", *options],
            env=command.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the script, whose calls are then judged.
        )
        assert self.process.stdout and self.process.stderr
        home = os.fsdecode(self.process.stdout.readline().rstrip(b"\n"))
        if not home:
            raise command.StridefuzzError(
                self.process.communicate()[1].decode(errors="replace").strip()
            )
        self.report = b""
        self.is_live = True
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()
        self.interception = Interception(home)
        self.interception.start(finds_earlier=True)

    def read(self) -> None:
        for line in self.process.stderr or ():
            self.report += line
            if self.is_live:
                sys.stderr.write(line.decode(errors="replace"))

    def finish(self) -> subprocess.CompletedProcess[str]:
        self.interception.stop()
        self.is_live = False
        with self.process:
            assert self.process.stdin
            # A forked child may hold the pipe open, so its end alone would not do.
            with contextlib.suppress(BrokenPipeError), self.process.stdin as pipe:
                pipe.write(b"\n")
            self.reader.join()
        report = self.report.decode(errors="replace")
        return subprocess.CompletedProcess(self.process.args, self.process.returncode, "", report)
