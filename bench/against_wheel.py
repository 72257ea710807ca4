"""Calls that the wheel checks in the default pipelines, beside the full build's.

Both run at the same time, with one job each.
Usage: against_wheel.py DIR [TIME [SEED]], after `make wheel`.
"""

from __future__ import annotations

import subprocess
import sys
import zipfile
from pathlib import Path

from campaigns import BINARY, BUILD, VERDICTS, summary_in


def main(name: str, time: str = "8m", seed: str = "1") -> None:
    folder = Path(name).resolve()
    (wheel,) = (BUILD.parent / "dist").glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "unpacked")
    commands = {"full": BINARY, "wheel": folder / "unpacked/stridefuzz/libexec/stridefuzz"}
    commands["wheel"].chmod(0o755)
    python = (BUILD / "interpreter").read_text().strip()
    options = ["--python", python, "--jobs", "1", "--time", time, "--seed", seed]
    runs = [
        subprocess.Popen([x, "run", *options, "--out", folder / path], stdout=subprocess.DEVNULL)
        for path, x in commands.items()
    ]
    if any(code not in VERDICTS for code in [run.wait() for run in runs]):
        sys.exit("a campaign failed")
    calls = {}
    for path in commands:
        summary = summary_in(folder / path)
        pipelines = {x: y for x, y in summary["pipelines"].items() if x != "native"}
        calls[path] = sum(x["calls"] for x in pipelines.values())
        spent = {x: round(y) for x, y in summary["time_spent"].items()}
        print(f"{path}: {calls[path]} calls outside native; seconds: {spent}")
    print(f"wheel / full: {calls['wheel'] / calls['full']:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
