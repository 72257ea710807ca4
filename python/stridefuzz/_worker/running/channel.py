"""Messages to the supervisor, which shares one pipe with whatever PyTorch prints."""

from __future__ import annotations

import json
import mmap
import struct
import sys
import time
from typing import Any

RECORD_SEPARATOR = "\x1e"
SECONDS_BETWEEN_HEARTBEATS = 0.1


def send(**message: Any) -> None:
    # A lone surrogate, as in an error about a file's name, is no text that JSON can hold.
    with open(1, "w", encoding="utf-8", errors="replace", closefd=False) as pipe:
        pipe.write(f"\n{RECORD_SEPARATOR}{json.dumps(message, ensure_ascii=False)}\n")


def receive() -> Any:
    """The supervisor's answer to the last message."""
    return json.loads(sys.stdin.buffer.readline())


class Progress:
    """Where a forked child is in its request, in memory that its parent can read after its death.

    A message for each call would cost more than most calls do.
    """

    LAYOUT = struct.Struct("16p16pq")

    def __init__(self) -> None:
        self.memory = mmap.mmap(-1, self.LAYOUT.size)
        self.last_heartbeat = 0.0

    def note(self, side: str = "", phase: str = "", call: int | None = None) -> None:
        place = (side.encode(), phase.encode(), -1 if call is None else call)
        self.LAYOUT.pack_into(self.memory, 0, *place)
        if time.monotonic() - self.last_heartbeat > SECONDS_BETWEEN_HEARTBEATS:
            self.last_heartbeat = time.monotonic()
            send(alive=True)

    def last(self) -> dict[str, Any]:
        side, phase, call = self.LAYOUT.unpack_from(self.memory)
        place = {"side": side.decode(), "phase": phase.decode(), "call": None if call < 0 else call}
        return place if side else {}


PROGRESS = Progress()
