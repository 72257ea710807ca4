"""Gives a check up before the machine's memory is gone, since Linux would kill the process."""

from __future__ import annotations

import contextlib
from pathlib import Path

RESERVE = 1 << 29
BYTES_BETWEEN_LOOKS = 1 << 25
COPIES = 4  # One call may hold its operands and results several times over.
CGROUP = Path("/sys/fs/cgroup")
taken_since_look = 0


def figure_in(file: Path, name: str) -> int:
    words = file.read_text().split()
    return int(words[words.index(name) + 1])


def available_bytes() -> int:
    available = 1024 * figure_in(Path("/proc/meminfo"), "MemAvailable:")
    # There may be no control group, or it has the limit "max".
    with contextlib.suppress(OSError, ValueError):
        group = CGROUP / Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
        limit, used = (int((group / x).read_text()) for x in ("memory.max", "memory.current"))
        return min(available, limit - used + figure_in(group / "memory.stat", "inactive_file"))
    return available


def make_room(size: int) -> None:
    """For so many bytes more. A GPU raises by itself."""
    global taken_since_look
    taken_since_look += size
    if taken_since_look > BYTES_BETWEEN_LOOKS:
        taken_since_look = 0
        if available_bytes() < RESERVE + COPIES * size:
            raise MemoryError
