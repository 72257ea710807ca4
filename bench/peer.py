"""stridefuzz beside NNSmith, in the PyTorch of the interpreter that runs this.

deps/bench/bin/python bench/peer.py PLOT.svg [MINUTES]
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from matplotlib import pyplot

from campaigns import campaign
from throughput import our_rates

PROGRAMS = {"aot_eager": 100, "inductor": 60}


def nnsmith(home: Path, backend: str, seconds: float) -> list[dict[str, Any]]:
    """Its programs. After a crash, which counts as a cause, it starts again."""
    single = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1", "TMPDIR": str(home)}
    loop = [sys.executable, str(Path(__file__).with_name("nnsmith_loop.py")), backend]
    programs: list[dict[str, Any]] = []
    while True:
        spent = programs[-1]["at"] if programs else 0
        command = [*loop, str(seconds - spent), str(len(programs))]
        done = subprocess.run(command, env={**os.environ, **single}, capture_output=True, text=True)
        lines = [json.loads(x) for x in done.stdout.splitlines() if x.startswith('{"at"')]
        programs += [{**line, "at": spent + line["at"]} for line in lines]
        if done.returncode == 0:
            return programs
        if done.returncode > 0 or not lines:
            raise SystemExit(done.stderr)
        programs.append({**programs[-1], "calls": 0, "cause": f"signal {-done.returncode}"})


def plot(path: str, seconds: float, times_by_tool: dict[str, list[float]]) -> None:
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(6, 3.2), layout="tight")
    for tool, times in times_by_tool.items():
        counts = [*range(len(times) + 1), len(times)]
        axes.step([0, *sorted(times), seconds], counts, where="post", label=tool)
    axes.set(xlabel="CPU seconds", ylabel="Distinct causes")
    axes.legend()
    figure.savefig(path, metadata={"Creator": None, "Date": None})


def report_minimising(findings: list[dict[str, Any]]) -> None:
    labours = [x["minimising"] for x in findings if x["pipeline"] != "inductor"]
    checks, seconds = (statistics.median(x[key] for x in labours) for key in ("checks", "seconds"))
    print(f"Median minimisation, Inductor aside: {checks:g} checks, {seconds:.2f} s")


def main(plot_path: str, minutes: str = "10") -> None:
    seconds = 60 * float(minutes)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        theirs = {
            "aot_eager": nnsmith(folder, "aot_eager", seconds / 10),
            "inductor": nnsmith(folder, "inductor", seconds),
        }
        print("| Calls in a CPU second | stridefuzz | NNSmith | Ratio |\n|---|---|---|---|")
        for backend, programs in theirs.items():
            options = ("--python", sys.executable, "--forward-only")
            ours = our_rates(folder / backend, backend, PROGRAMS[backend], *options).checking
            rate = sum(program["calls"] for program in programs) / programs[-1]["at"]
            print(f"| `{backend}` | {ours:.3g} | {rate:.3g} | {ours / rate:.2f} |", flush=True)
        options = ("--python", sys.executable, f"--time={minutes}m")
        findings = campaign(folder / "mix", "--seed", 1, *options)["findings"]
    first_seen = {x["cause"]: x["at"] for x in reversed(theirs["inductor"]) if x["cause"]}
    times = [x["first_seen_s"] for x in findings if x["first_seen_s"] <= seconds]
    print(f"Causes in {minutes} CPU minutes: stridefuzz {len(times)}, NNSmith {len(first_seen)}")
    print(*(f"  NNSmith: {cause}" for cause in first_seen), sep="\n")
    report_minimising(findings)
    plot(plot_path, seconds, {"stridefuzz": times, "NNSmith": list(first_seen.values())})


if __name__ == "__main__":
    main(*sys.argv[1:])
