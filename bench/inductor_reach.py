"""How much of Inductor a default campaign reaches, beside another build at the same time.

Takes that build's command, a folder, and minutes.
"""

from __future__ import annotations

import collections
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from campaigns import campaign, summary_in

FILES = [
    "lowering.py",
    "ir.py",
    "scheduler.py",
    "codegen/cpp.py",
    "codegen/triton.py",
    "codegen/simd.py",
]
OF_INDUCTOR = ("inductor", "triton", "passes")


def figures_of(summary: dict[str, Any]) -> dict[str, Any]:
    tallies, findings = summary["pipelines"], summary["findings"]
    return {
        "CPU seconds": round(summary["cpu_seconds"]),
        "Programs": summary["programs"],
        "Programs through Inductor's pipelines": sum(
            tally["compared"] for label, tally in tallies.items() if label.split()[0] in OF_INDUCTOR
        ),
        "Findings": len(findings),
        "In Inductor": sum(x["pipeline"] in OF_INDUCTOR for x in findings),
        "Wrong values": sum(x["severity"] == "wrong values" for x in findings),
    }


def main(other: str, folder: str, minutes: str = "30") -> None:
    out, options = Path(folder), ("--seed", "3", "--time", f"{minutes}m")
    log, probe = out / "reached.txt", Path(__file__).with_name("reach_probe.py")
    out.mkdir()
    command = [other, "run", "--device", "cpu", "--jobs", "1", *options, "--import", str(probe)]
    variables = {**os.environ, "REACHED": str(log)}
    with subprocess.Popen([*command, "--out", out / "other"], env=variables, stdout=sys.stderr):
        ours = campaign(out / "ours", *options, "--coverage")
    reached = collections.Counter(x.split()[0] for x in set(log.read_text().splitlines()))
    theirs = figures_of(summary_in(out / "other"))
    rows: dict[str, Any] = {
        name: (theirs[name], figure) for name, figure in figures_of(ours).items()
    }
    rows["Patterns applied"] = (reached["pattern"], len(ours["code"]["patterns_applied"]))
    for name in FILES:
        file = ours["code"]["files"][f"_inductor/{name}"]
        counts = (reached[f"_inductor/{name}"], file["reached"])
        rows[f"Lines of `{name}`"] = tuple(f"{count / file['lines']:.0%}" for count in counts)
    print("| | The other | This build |\n|---|---|---|")
    for name, (before, after) in rows.items():
        print(f"| {name} | {before} | {after} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
