"""Kills a campaign at random moments, and looks for what it had printed. Takes how often."""

from __future__ import annotations

import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from campaigns import BINARY, exit_code

LONGEST_LIFE_S = 24  # Long enough for Inductor to be at work.


def printed_before_a_kill(out: Path, seed: int, seconds: float) -> set[str]:
    options = ("--device", "cpu", "--jobs", 1, "--seed", seed, "--time", "1h", "--out", out)
    command = [str(word) for word in (BINARY, "run", *options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        time.sleep(seconds)
        run.kill()
        return set(re.findall(r"^found (\S+):", run.communicate()[1], re.MULTILINE))


def main(kills: str = "50") -> None:
    moments = random.Random(1)
    printed: set[str] = set()
    lost: set[str] = set()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        for seed in range(int(kills)):
            printed |= printed_before_a_kill(out, seed, moments.uniform(0.1, LONGEST_LIFE_S))
            exit_code("report", out)
            lost |= printed - {x.get("name") for x in ElementTree.parse(out / "junit.xml").iter()}
    print(f"The folder opened after each of {kills} kills.")
    print(f"Of {len(printed)} findings that were printed, {len(lost)} were lost.", *sorted(lost))


if __name__ == "__main__":
    main(*sys.argv[1:])
