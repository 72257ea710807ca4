"""Eight-call forward programs that the native pipeline checks in a CPU second."""

from __future__ import annotations

import tempfile
from pathlib import Path

from campaigns import campaign


def main() -> None:
    options = ("--pipeline", "native", "--calls", 8, "--forward-only", "--programs", 20_000)
    with tempfile.TemporaryDirectory() as folder:
        summary = campaign(Path(folder), *options, "--seed", 1)
    print(f"native: {summary['valid'] / summary['cpu_seconds']:.0f} programs a CPU second")


if __name__ == "__main__":
    main()
