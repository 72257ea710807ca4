"""Runs the stridefuzz command for the benchmarks."""

from __future__ import annotations

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build"
BINARY = Path(os.environ.get("STRIDEFUZZ", BUILD / "stridefuzz"))
VERDICTS = (0, 1, 4)  # Exit codes: agrees, differs, and not compared.


def exit_code(*args: object, **variables: object) -> int:
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run([str(BINARY), *map(str, args)], capture_output=True, text=True, env=env)
    if done.returncode not in VERDICTS:
        raise SystemExit(done.stderr)
    return done.returncode


def summary_in(out: Path) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads((out / "summary.json").read_text())
    return summary


def campaign(out: Path, *args: object, **variables: object) -> dict[str, Any]:
    """One job on the CPU. Returns summary.json."""
    exit_code("run", "--device", "cpu", "--jobs", 1, "--out", out, *args, **variables)
    return summary_in(out)


@dataclass
class Moment:
    seconds: float
    driver_mb: float
    total_mb: float  # With the workers.
    programs: int
    findings: int


def megabytes(pid: int, with_descendants: bool) -> float:
    """Proportional set size, in which pages that forks share count once."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    own = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024
    children = " ".join(lists).split() if with_descendants else []
    return own + sum(megabytes(int(child), True) for child in children)


def watched_campaign(out: Path, interval: float, *args: object) -> list[Moment]:
    """On the CPU, in a new folder, with a look at it every so many seconds."""
    command = [BINARY, "run", "--device", "cpu", "--out", out, *args]
    start = time.monotonic()
    moments = []
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            time.sleep(interval)
            if (out / "summary.json").exists():
                summary = summary_in(out)
                memory = megabytes(run.pid, False), megabytes(run.pid, True)
                counts = summary["programs"], len(summary["findings"])
                moments.append(Moment(time.monotonic() - start, *memory, *counts))
    if run.returncode not in VERDICTS:
        raise SystemExit(run.returncode)
    return moments
