"""Eight-call forward programs for each CPU second: native beside fake, all costs included."""

from __future__ import annotations

import tempfile
from pathlib import Path

from campaigns import campaign


def rate(pipeline: str, programs: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        options = ("--calls", 8, "--forward-only", "--shapes", "static", "--seed", 1)
        summary = campaign(Path(folder), "--pipeline", pipeline, "--programs", programs, *options)
    return float(summary["valid"] / summary["cpu_seconds"])


def main() -> None:
    native, fake = rate("native", 20_000), rate("fake", 1_000)
    print(f"native {native:.0f} programs a CPU second, fake {fake:.0f}: {native / fake:.1f} times")


if __name__ == "__main__":
    main()
