"""Coverage and causes with and without guidance, in the same time. Takes minutes and options."""

from __future__ import annotations

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from campaigns import campaign


def main(minutes: str = "10", *options: str) -> None:
    common = ("--seed", 1, "--time", f"{minutes}m", *options)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        guided = pool.submit(campaign, Path(folder, "guided"), *common)
        unguided = pool.submit(campaign, Path(folder, "unguided"), *common, "--unguided")
        summaries = {"guided": guided.result(), "unguided": unguided.result()}
    print("| | CPU seconds | Programs | Valid | Operators | Cells | Pairs | Causes |")
    for name, summary in summaries.items():
        counts = [round(summary[field]) for field in ("cpu_seconds", "programs", "valid")]
        counts += [summary["operators"]["exercised"], *summary["coverage"].values()]
        print(f"| {name} |", *(f"{count} |" for count in [*counts, len(summary["findings"])]))
    reach = [sum(summary["coverage"].values()) for summary in summaries.values()]
    print(f"Cells and pairs with guidance: {reach[0] / reach[1]:.2f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
