"""Regressions caught and bugs of high priority, beside NNSmith: deps/bench/bin/python hunt.py DIR

Both tools run at once, on each group of the regressions that were kept apart. NNSmith catches one
by its own oracle. What it calls wrong with none planted goes to our `check`, so that one rule ranks
and groups the bugs of both. A run that is in DIR already is not made again.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from campaigns import exit_code, summary_in
from peer import LOOP, nnsmith
from power import MINUTES, PYTORCHS_OWN, Caught, blind, by_regression, groups_of, seconds_for, show

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))
from cause_notes import cause_of, is_high

TABLE = "apart"


def failing(cases: list[Path], names: list[str]) -> set[Path]:
    """One that kills its process fails too."""
    # A graph's key does not hold the regressions, so the cache would give code that has none.
    env = {**os.environ, "REGRESSIONS": " ".join(names), "TORCHINDUCTOR_FX_GRAPH_CACHE": "0"}
    env["TORCHINDUCTOR_AUTOGRAD_CACHE"] = "0"
    waiting, failed = list(cases), set()
    while waiting:
        command = [sys.executable, str(LOOP), "again", *map(str, waiting)]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        if done.returncode > 0:
            raise SystemExit(done.stderr)
        verdicts = [x == "fails" for x in done.stdout.splitlines() if x in ("fails", "passes")]
        failed |= {x for x, fails in zip(waiting, [*verdicts, True]) if fails}
        waiting = waiting[len(verdicts) + 1 :]
    return failed


def checked(case: Path) -> list[dict[str, Any]]:
    out = case.with_suffix("")
    if not (out / "summary.json").exists():
        options = ("--python", sys.executable, "--device", "cpu", "--pipeline", "inductor")
        exit_code("check", case, *options, "--out", out)
    return list(summary_in(out)["findings"])


def of_nnsmith(folder: Path) -> Caught:
    caught: Caught = defaultdict(list)
    for group, names in enumerate(groups_of(TABLE)):
        home, seconds = folder / f"nnsmith-{group}", seconds_for(MINUTES)
        programs = nnsmith(home, "inductor", seconds, group + 1, REGRESSIONS=" ".join(names))
        hits = {Path(x["case"]): x for x in programs if x["case"]}
        for name, cases in by_regression(list(hits), names, failing).items():
            if name == PYTORCHS_OWN:
                caught[name] += [y for x in cases if not hits[x]["error"] for y in checked(x)]
            else:
                caught[name] += [{"id": x.stem, "first_seen_s": hits[x]["at"]} for x in cases[:1]]
    return caught


def main(folder: str) -> None:
    out = Path(folder).resolve()
    with ThreadPoolExecutor(2) as pool:
        runs = {
            "stridefuzz": pool.submit(blind, out, TABLE),
            "NNSmith": pool.submit(of_nnsmith, out),
        }
    for tool, run in runs.items():
        print(f"\n## {tool}\n")
        show(run.result())
        bugs = {
            cause_of(x) for x in run.result()[PYTORCHS_OWN] if is_high(x) and not x["simulated"]
        }
        print(f"{len(bugs)} bugs of high priority:", *sorted(bugs))


if __name__ == "__main__":
    main(*sys.argv[1:])
