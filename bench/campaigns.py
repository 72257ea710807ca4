"""Runs the stridefuzz command for the benchmarks."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from typing import Any

BINARY = Path(__file__).resolve().parents[1] / "build" / "stridefuzz"


def exit_code(*args: object) -> int:
    done = subprocess.run([str(BINARY), *map(str, args)], capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    return done.returncode


def campaign(out: Path, *args: object) -> dict[str, Any]:
    """One job on the CPU. Returns summary.json."""
    exit_code("run", "--device", "cpu", "--jobs", 1, "--out", out, *args)
    summary: dict[str, Any] = json.loads((out / "summary.json").read_text())
    return summary
