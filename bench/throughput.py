"""Checked calls in a CPU second, beside a bare warm loop and a fresh process for each program."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from campaigns import BUILD, campaign, summary_in

PROGRAMS = {"fake": 500, "decomp": 500, "aot_eager": 100, "inductor": 36}
FRESH_PROCESSES = 3
MOST_ROUNDS = 3


@dataclass
class Rates:
    """Calls in a CPU second, start-up aside."""

    finding: float  # While it meets every cause for the first time.
    checking: float  # On the same programs, with those causes known.
    programs: list[Path]


def our_rates(folder: Path, pipeline: str, programs: int, *more: object) -> Rates:
    common = ("--pipeline", pipeline, "--shapes", "static", "--calls", 8, *more)

    def rate(home: Path, *options: object) -> float:
        # Each has temporary files of its own, so that no compiled kernel is used again.
        home.mkdir(parents=True)
        for name in ("cold", "warm"):
            idle = campaign(home / name, *common, "--seed", 0, "--programs", 1, TMPDIR=home)
        options = (*common, "--seed", 1, "--programs", programs, *options)
        summary = campaign(home / "out", *options, TMPDIR=home)
        calls: int = summary["pipelines"][pipeline]["calls"]
        return calls / float(summary["cpu_seconds"] - idle["cpu_seconds"])

    first = folder / "first" / "out"
    finding = rate(first.parent, "--keep-programs")
    last = first
    # Past a known cause there may be another, which the next round knows too.
    for number in range(MOST_ROUNDS):
        checking = rate(folder / str(number), "--known", last)
        last = folder / str(number) / "out"
        if not summary_in(last)["findings"]:
            break
    return Rates(finding, checking, sorted((first / "programs").iterdir()))


def bare_loop(home: Path, pipeline: str, sources: list[Any], python: str = "") -> tuple[int, float]:
    python = python or (BUILD / "interpreter").read_text().strip()
    single = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1", "TMPDIR": str(home)}
    done = subprocess.run(
        [python, str(Path(__file__).with_name("bare_loop.py")), pipeline],
        input=json.dumps(sources),
        env={**os.environ, **single},
        capture_output=True,
        text=True,
        check=True,
    )
    calls, seconds = done.stdout.split()[-2:]
    return int(calls), float(seconds)


def usual_rate(home: Path, pipeline: str, sources: list[Any]) -> float:
    start = sum(os.times()[2:4])
    for entry in sources:
        bare_loop(home, pipeline, [entry])
    return float(sum(entry["calls"] for entry in sources) / (sum(os.times()[2:4]) - start))


def row(folder: Path, pipeline: str) -> str:
    ours = our_rates(folder, pipeline, PROGRAMS[pipeline])
    sources = json.loads(subprocess.check_output([BUILD / "bench-sources", *ours.programs]))
    calls, seconds = bare_loop(folder, pipeline, sources)
    floor = calls / seconds
    # Fresh processes keep Inductor's precompiled headers, and compile their own kernels.
    for cache in folder.glob("torchinductor*/*/"):
        if cache.name != "precompiled_headers":
            shutil.rmtree(cache)
    usual = usual_rate(folder, pipeline, sources[1 : 1 + FRESH_PROCESSES])
    rates = " | ".join(f"{x:.1f}" for x in (ours.finding, ours.checking, floor, usual))
    return f"| `{pipeline}` | {rates} | {ours.checking / floor:.2f} | {ours.checking / usual:.0f} |"


def main(*pipelines: str) -> None:
    print("| Pipeline | Causes new | Causes known | Floor | Usual way | ÷ floor | ÷ usual |")
    print("|---|---|---|---|---|---|---|")
    for pipeline in pipelines or PROGRAMS:
        with tempfile.TemporaryDirectory() as folder:
            print(row(Path(folder), pipeline), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
