"""How soon a blind campaign reports each fault of the native pipeline, and how small."""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path

from campaigns import BINARY, campaign, exit_code

SEEDS = range(1, 6)
BUDGET = "30s"


def fault_names() -> list[str]:
    refusal = subprocess.run([BINARY, "run", "--fault", "?"], capture_output=True, text=True)
    return re.findall(r"[a-z-]+", refusal.stderr.partition("there are")[2])


def first_report(fault: str, seed: int) -> tuple[float, int, int] | None:
    """CPU seconds and programs until it is confirmed, and the calls in its repro."""
    # LibTorch's own faults may come first, so a finding counts only if it goes with the fault.
    for findings in range(1, 5):
        with tempfile.TemporaryDirectory() as folder:
            options = ("--fault", fault, "--seed", seed, "--time", BUDGET)
            summary = campaign(Path(folder), *options, "--max-findings", findings)
            if len(summary["findings"]) < findings:
                return None
            last = max(summary["findings"], key=lambda finding: finding["first_seen_s"])
            sound = ("--pipeline", "native", "--device", "cpu")
            if exit_code("replay", Path(folder, last["program"]), *sound) == 0:
                return summary["cpu_seconds"], summary["programs"], last["ops"]
    return None


def main() -> None:
    print("| Fault | Seeds that find it | Most CPU seconds | Most programs | Most calls |")
    print("|---|---|---|---|---|")
    for fault in fault_names():
        found = [report for seed in SEEDS if (report := first_report(fault, seed))]
        worst = [f"{max(column):g}" for column in zip(*found)] or ["-"] * 3
        print(f"| `{fault}` | {len(found)} of {len(SEEDS)} | {' | '.join(worst)} |", flush=True)


if __name__ == "__main__":
    main()
