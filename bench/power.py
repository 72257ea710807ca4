"""Which one-line regressions a campaign with the default sources and pipelines catches.

    power.py DIR blind TABLES [GROUP...]  30 CPU minutes for each group, planted together. A group
                                          has up to 14 from each of the tables, as in "apart" or
                                          "kernels,dynamo".
    power.py DIR gate NAME...             3 CPU minutes for each, with its diff and DIR/night

Run it with the build's Python. One is caught if a confirmed finding fails with it and passes
without it. $MINUTES sets another time, and $STRIDEFUZZ another build.
"""

from __future__ import annotations

import functools
import itertools
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from campaigns import campaign, exit_code, summary_in
from regressions.plant import REGRESSIONS, diff_of

PLANT = Path(__file__).parent / "regressions" / "plant.py"
GROUP = 14
MINUTES = 30
PYTORCHS_OWN = ""
REPLAYS = 7
# Each regression is planted in its own three replays, and a finding that needs it fails in those.
CODES = [set(x) for x in itertools.combinations(range(REPLAYS), REPLAYS // 2)]
Caught = dict[str, list[dict[str, Any]]]  # Findings, by the regression that they need.
Replay = Callable[[list[Path], list[str]], set[Path]]  # The files that fail with those planted.


def failing(out: Path, programs: list[Path], names: list[str]) -> set[Path]:
    if not programs:
        return set()
    options = ("--device", "cpu", "--import", PLANT, "--junit", out / "replay.xml")
    exit_code("replay", *programs, *options, REGRESSIONS=" ".join(names))
    cases = ElementTree.parse(out / "replay.xml").iter("testcase")
    return {x for x, case in zip(programs, cases) if case.find("failure") is not None}


def seconds_for(minutes: float) -> float:
    return 60 * float(os.environ.get("MINUTES", minutes))


def run(out: Path, names: list[str], minutes: float, *options: object) -> None:
    options = ("--seed", 1, "--time", f"{seconds_for(minutes):.0f}s", "--import", PLANT, *options)
    campaign(out, *options, REGRESSIONS=" ".join(names))


def by_regression(files: list[Path], names: list[str], fails: Replay) -> dict[str, list[Path]]:
    """The files that need each. Those that fail with none planted are under PYTORCHS_OWN."""
    own = fails(files, [])
    files = [x for x in files if x not in own]
    if len(names) == 1:
        return {PYTORCHS_OWN: sorted(own), names[0]: sorted(fails(files, names))}
    failed = [
        fails(files, [x for x, code in zip(names, CODES) if replay in code])
        for replay in range(REPLAYS)
    ]
    return {PYTORCHS_OWN: sorted(own)} | {
        name: [x for x in files if {i for i, y in enumerate(failed) if x in y} == code]
        for name, code in zip(names, CODES)
    }


def caught_in(out: Path, names: list[str], earlier: set[str]) -> Caught:
    findings = {
        out / (x["program"] or x["repro"]): x
        for x in summary_in(out)["findings"]
        if x["kind"]
        in ("value", "shape", "dtype", "crash", "error", "requires_grad", "alias", "structure")
        and (x["priority"] == "high" or x["pipeline"] not in ("eager", "relayout", "native"))
        and x["id"] not in earlier
    }
    files = by_regression(sorted(findings), names, functools.partial(failing, out))
    return {name: [findings[x] for x in own] for name, own in files.items()}


def groups_of(tables: str) -> list[list[str]]:
    names = [name for name, x in REGRESSIONS.items() if x["table"] in tables.split(",")]
    count = -(-len(names) // (GROUP * len(tables.split(","))))
    # Neighbours in a table are of one area, and would be the likeliest to mask each other.
    return [names[i::count] for i in range(count)]


def blind(folder: Path, tables: str, *chosen: str) -> Caught:
    caught: Caught = defaultdict(list)
    for group, names in enumerate(groups_of(tables)):
        out = folder / f"{tables}-{group}"
        if chosen and str(group) not in chosen:
            continue
        if not out.exists():
            run(out, names, MINUTES)
        for name, findings in caught_in(out, names, set()).items():
            caught[name] += findings
    return caught


def gate(folder: Path, *names: str) -> Caught:
    night = folder / "night"
    if not night.exists():
        run(night, [], 30)
    earlier = {x["id"] for x in summary_in(night)["findings"]}
    caught = {}
    for name in names:
        out = folder / name
        out.mkdir()
        shutil.copy(night / "reached.jsonl", out)
        (out / "change.diff").write_text(diff_of(REGRESSIONS[name]))
        run(out, [name], 3, "--changed", out / "change.diff", "--known", night / "known.txt")
        caught.update(caught_in(out, [name], earlier))
    return caught


def show(caught: Caught) -> None:
    planted = {name: own for name, own in caught.items() if name != PYTORCHS_OWN}
    print("| Regression | Area | CPU seconds | Findings |\n|---|---|---|---|")
    for name, own in planted.items():
        first = min((round(x["first_seen_s"]) for x in own), default="missed")
        ids = ", ".join(x["id"] for x in own)
        print(f"| `{name}` | {REGRESSIONS[name]['area']} | {first} | {ids} |")
    print(f"\n{sum(map(bool, planted.values()))} of {len(planted)} were caught")


def main(folder: str, way: str, *rest: str) -> None:
    show((blind if way == "blind" else gate)(Path(folder).resolve(), *rest))


if __name__ == "__main__":
    main(*sys.argv[1:])
