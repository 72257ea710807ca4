"""The default campaign with one job and with two: first finding, memory and speed."""

from __future__ import annotations

import tempfile
from pathlib import Path

from campaigns import summary_in, watched_campaign

PROGRAMS = 1200


def main() -> None:
    print(
        "| Jobs | Seconds | CPU seconds | To the first finding | Driver's peak MB | With workers |"
    )
    print("|---|---|---|---|---|---|")
    seconds = []
    for jobs in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            options = ("--jobs", jobs, "--seed", 1, "--programs", PROGRAMS)
            moments = watched_campaign(Path(out), 0.25, *options)
            cpu = summary_in(Path(out))["cpu_seconds"]
        seconds.append(moments[-1].seconds)
        first = next(x.seconds for x in moments if x.findings)
        driver, total = max(x.driver_mb for x in moments), max(x.total_mb for x in moments)
        times = f"{seconds[-1]:.0f} | {cpu:.0f} | {first:.1f}"
        print(f"| {jobs} | {times} | {driver:.0f} | {total:.0f} |")
    print(f"Two jobs: {seconds[0] / seconds[1]:.2f} times one")


if __name__ == "__main__":
    main()
