"""Causes of silently wrong results against CPU time: this release, f0a9018 and NNSmith.

    deps/bench/bin/python bench/hunt.py F0A9018_COMMAND DIR PLOT.svg [MINUTES]

Each tool gets three seeds. Whatever another tool calls a wrong result goes to this build's `check`,
so one rule ranks and groups them all. A run that is in DIR already is not made again.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib import pyplot

from campaigns import BINARY, VERDICTS, exit_code, summary_in
from peer import nnsmith

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))
from silent_causes import silent_cause_of

SEEDS = (1, 2, 3)
FirstHits = dict[str, float]  # CPU seconds, by cause.


def first_hits(hits: Iterable[tuple[dict[str, Any], float]], seconds: float) -> FirstHits:
    first: FirstHits = {}
    for finding, at in sorted(hits, key=lambda hit: hit[1]):
        if at <= seconds and (cause := silent_cause_of(finding)):
            first.setdefault(cause, at)
    return first


def checked(case: Path, pipeline: str, out: Path) -> list[dict[str, Any]]:
    if not (out / "summary.json").exists():
        options = ("--python", sys.executable, "--device", "cpu", "--pipeline", pipeline)
        exit_code("check", case, *options, "--out", out)
    return list(summary_in(out)["findings"])


def findings_of(binary: object, out: Path, seed: int, seconds: float) -> list[dict[str, Any]]:
    if not (out / "report.html").exists():
        options = ("--python", sys.executable, "--device", "cpu", "--jobs", 1, "--seed", seed)
        command = [binary, "run", *options, "--time", f"{seconds:.0f}s", "--out", out]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode not in VERDICTS:
            raise SystemExit(done.stderr)
    return list(summary_in(out)["findings"])


def of_this_build(out: Path, seed: int, seconds: float) -> FirstHits:
    findings = findings_of(BINARY, out, seed, seconds)
    return first_hits(((x, x["first_seen_s"]) for x in findings), seconds)


def of_other_build(binary: str, out: Path, seed: int, seconds: float) -> FirstHits:
    hits = [
        (ranked, x["first_seen_s"])
        for x in findings_of(binary, out, seed, seconds)
        if x["severity"] == "wrong values" and x["pipeline"] != "native"
        for ranked in checked(out / x["repro"], x["pipeline"], out.parent / "checked" / x["id"])
    ]
    return first_hits(hits, seconds)


def of_nnsmith(out: Path, seed: int, seconds: float) -> FirstHits:
    hits = [
        (ranked, x["at"])
        for x in nnsmith(out, "inductor", seconds, seed)
        if x["case"]
        for ranked in checked(Path(x["case"]), "inductor", Path(x["case"]).with_suffix(""))
    ]
    return first_hits(hits, seconds)


def plot(path: str, seconds: float, runs_by_tool: dict[str, list[FirstHits]]) -> None:
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(6, 3.2), layout="tight")
    for number, (tool, runs) in enumerate(runs_by_tool.items()):
        for run in runs:
            minutes = [at / 60 for at in (0, *sorted(run.values()), seconds)]
            counts = [*range(len(run) + 1), len(run)]
            label = tool if run is runs[0] else None
            axes.step(minutes, counts, where="post", color=f"C{number}", alpha=0.7, label=label)
    axes.set(xlabel="CPU minutes", ylabel="Causes of silently wrong results")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.legend()
    figure.savefig(path, metadata={"Creator": None, "Date": None})


def main(other: str, folder: str, plot_path: str, minutes: str = "20") -> None:
    seconds = 60 * float(minutes)
    out = Path(folder).resolve()
    runs_by_tool = {
        "NNSmith": [of_nnsmith(out / f"nnsmith-{x}", x, seconds) for x in SEEDS],
        "Release f0a9018": [of_other_build(other, out / f"other-{x}", x, seconds) for x in SEEDS],
        "This release": [of_this_build(out / f"this-{x}", x, seconds) for x in SEEDS],
    }
    print("| | Each seed | Mean | All three |\n|---|---|---|---|")
    for tool, runs in runs_by_tool.items():
        counts = [len(run) for run in runs]
        print(f"| {tool} | {counts} | {statistics.mean(counts):.1f} | {len(set().union(*runs))} |")
    for tool, runs in runs_by_tool.items():
        print(f"{tool}:", *sorted(set().union(*runs)))
    plot(plot_path, seconds, runs_by_tool)


if __name__ == "__main__":
    main(*sys.argv[1:])
