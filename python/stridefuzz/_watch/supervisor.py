"""The line to `stridefuzz watch`, which judges. fuzz/watch/live.h has the messages."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
import threading
from typing import Any

from stridefuzz._local.measure import Screen
from stridefuzz._local.patching import CAN_MEASURE

SOCKET = "socket"
UNWATCHED = "unwatched"  # fuzz/commands/watch.cpp looks for this file.


class Supervisor:
    def __init__(self, home: str) -> None:
        self.home = home
        self.pid: int | None = None
        self.is_gone = False  # The script then goes on unwatched.
        terms = self.ask({"python": sys.executable})
        self.screen = Screen(**terms.get("screen", {}))
        self.share: float = terms.get("share", 0)
        self.allowance: float = terms.get("allowance", 0)
        self.timeout: float = terms.get("timeout", 0)
        self.wants_saved_calls: bool = terms.get("wants_saved_calls") or not CAN_MEASURE

    def connect(self) -> None:
        """A forked child gets a line of its own."""
        self.pid, self.lock = os.getpid(), threading.Lock()
        # The path of a socket has 107 bytes at most.
        folder = os.open(self.home, os.O_PATH)
        try:
            line = socket.socket(socket.AF_UNIX)
            line.settimeout(None)
            line.connect(f"/proc/self/fd/{folder}/{SOCKET}")
        finally:
            os.close(folder)
        self.line, self.replies = line, line.makefile("rb")

    def ask(self, message: dict[str, Any]) -> dict[str, Any]:
        text = json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
        why = "it was hung up on"
        try:
            if self.pid != os.getpid():
                self.connect()
            with self.lock:
                self.line.sendall(text, socket.MSG_NOSIGNAL)
                reply = self.replies.readline()
        except OSError as error:
            reply, why = b"", error.strerror or why
        self.is_gone = not reply
        if self.is_gone:
            # The folder has gone too if the supervisor has, and nobody is left to be told.
            with contextlib.suppress(OSError), open(
                os.path.join(self.home, UNWATCHED), "w"
            ) as file:
                file.write(why)
        return json.loads(reply or "{}")  # type: ignore[no-any-return]

    def close(self) -> None:
        if not self.is_gone:
            self.is_gone = True
            self.replies.close()
            self.line.close()
