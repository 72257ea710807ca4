"""Which one-line regressions a campaign with the default sources and pipelines catches.

    power.py DIR blind TABLES [GROUP...]  30 CPU minutes for each group, planted together. A group
                                          has up to 14 from each of the tables, as in "apart" or
                                          "kernels,dynamo".
    power.py DIR gate NAME...             3 CPU minutes for each, with its diff and DIR/night

Run it with the build's Python. One is caught if a confirmed finding fails with it and passes
without it. $MINUTES sets another time, and $STRIDEFUZZ another build.
"""

from __future__ import annotations

import itertools
import os
import shutil
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from campaigns import campaign, exit_code, summary_in
from regressions.plant import REGRESSIONS, diff_of

PLANT = Path(__file__).parent / "regressions" / "plant.py"
GROUP = 14
REPLAYS = 7
# Each regression is planted in its own three replays, and a finding that needs it fails in those.
CODES = [set(x) for x in itertools.combinations(range(REPLAYS), REPLAYS // 2)]


def failing(out: Path, programs: list[Path], names: list[str]) -> set[Path]:
    if not programs:
        return set()
    options = ("--device", "cpu", "--import", PLANT, "--junit", out / "replay.xml")
    exit_code("replay", *programs, *options, REGRESSIONS=" ".join(names))
    cases = ElementTree.parse(out / "replay.xml").iter("testcase")
    return {x for x, case in zip(programs, cases) if case.find("failure") is not None}


def run(out: Path, names: list[str], minutes: float, *options: object) -> None:
    time = f"{60 * float(os.environ.get('MINUTES', minutes)):.0f}s"
    options = ("--seed", 1, "--time", time, "--import", PLANT, *options)
    campaign(out, *options, REGRESSIONS=" ".join(names))


def caught_in(out: Path, names: list[str], earlier: set[str]) -> dict[str, list[dict[str, Any]]]:
    """The findings that need each."""
    findings = {
        out / (x["program"] or x["repro"]): x
        for x in summary_in(out)["findings"]
        if x["kind"]
        in ("value", "shape", "dtype", "crash", "error", "requires_grad", "alias", "structure")
        and x["pipeline"] not in ("eager", "relayout", "native")
        and x["id"] not in earlier
    }
    programs = sorted(findings.keys() - failing(out, sorted(findings), []))
    if len(names) == 1:
        return {names[0]: [findings[x] for x in failing(out, programs, names)]}
    failed = [
        failing(out, programs, [x for x, code in zip(names, CODES) if replay in code])
        for replay in range(REPLAYS)
    ]
    return {
        name: [findings[x] for x in programs if {i for i, y in enumerate(failed) if x in y} == code]
        for name, code in zip(names, CODES)
    }


def blind(folder: Path, tables: str, *chosen: str) -> dict[str, list[dict[str, Any]]]:
    names = [name for name, x in REGRESSIONS.items() if x["table"] in tables.split(",")]
    groups = -(-len(names) // (GROUP * len(tables.split(","))))
    caught = {}
    # Neighbours in a table are of one area, and would be the likeliest to mask each other.
    for group in map(int, chosen) if chosen else range(groups):
        out = folder / f"{tables}-{group}"
        if not out.exists():
            run(out, names[group::groups], 30)
        caught.update(caught_in(out, names[group::groups], set()))
    return caught


def gate(folder: Path, *names: str) -> dict[str, list[dict[str, Any]]]:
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


def main(folder: str, way: str, *rest: str) -> None:
    caught = (blind if way == "blind" else gate)(Path(folder).resolve(), *rest)
    print("| Regression | Area | CPU seconds | Findings |\n|---|---|---|---|")
    for name, own in caught.items():
        first = min((round(x["first_seen_s"]) for x in own), default="missed")
        ids = ", ".join(x["id"] for x in own)
        print(f"| `{name}` | {REGRESSIONS[name]['area']} | {first} | {ids} |")
    print(f"\n{sum(map(bool, caught.values()))} of {len(caught)} were caught")


if __name__ == "__main__":
    main(*sys.argv[1:])
