"""Memory and rate in each sixth of a long campaign. Takes a new folder, minutes and options."""

from __future__ import annotations

import statistics
import sys
from pathlib import Path

from campaigns import watched_campaign


def main(out: str, minutes: str = "60", *options: str) -> None:
    common = ("--seed", 1, "--time", f"{minutes}m")
    moments = watched_campaign(Path(out), 2, *common, *options)
    length = float(minutes) / 6
    print("| Minutes | Mean MB | Peak MB | Driver's peak MB | Programs | Causes so far |")
    print("|---|---|---|---|---|---|")
    before = 0
    for sixth in range(6):
        part = [x for x in moments if x.seconds / 60 // length == sixth and x.driver_mb]
        totals = [x.total_mb for x in part]
        memory = statistics.mean(totals), max(totals), max(x.driver_mb for x in part)
        figures = (*memory, part[-1].programs - before, part[-1].findings)
        print(f"| To {length * (sixth + 1):g} |", *(f"{x:.0f} |" for x in figures))
        before = part[-1].programs


if __name__ == "__main__":
    main(*sys.argv[1:])
