"""Which faults of planted_inductor.py one blind campaign finds. Takes a folder, and minutes.

A finding is laid to a fault by replays. Each fault is planted in its own three of six, and a
finding that needs it fails in just those.
"""

from __future__ import annotations

import ast
import itertools
import sys
from pathlib import Path
from xml.etree import ElementTree

from campaigns import campaign, exit_code, summary_in

PLANTED = Path(__file__).with_name("planted_inductor.py")
REPLAYS = 6
CODES = [set(x) for x in itertools.combinations(range(REPLAYS), 3)]


def fault_names() -> list[str]:
    tree = ast.parse(PLANTED.read_text()).body
    return [x.name for x in tree if isinstance(x, ast.FunctionDef) and x.decorator_list]


def failing(out: Path, programs: list[Path], faults: list[int]) -> set[Path]:
    options = ("--device", "cpu", "--import", PLANTED, "--junit", out / "replay.xml")
    exit_code("replay", *programs, *options, FAULTS=" ".join(map(str, faults)))
    cases = ElementTree.parse(out / "replay.xml").iter("testcase")
    return {x for x, case in zip(programs, cases) if case.find("failure") is not None}


def main(folder: str, minutes: str = "30") -> None:
    out = Path(folder)
    if not out.exists():
        campaign(out, "--seed", 1, "--time", f"{minutes}m", "--import", PLANTED)
    findings = [x for x in summary_in(out)["findings"] if x["pipeline"] in ("inductor", "triton")]
    by_program = {out / x["program"]: x for x in findings}
    programs = sorted(by_program.keys() - failing(out, sorted(by_program), []))
    failed = [
        failing(out, programs, [n for n, code in enumerate(CODES) if replay in code])
        for replay in range(REPLAYS)
    ]
    print("| Fault | CPU seconds | Findings |\n|---|---|---|")
    counts = []
    for name, code in zip(fault_names(), CODES):
        own = [
            by_program[x] for x in programs if {i for i in range(REPLAYS) if x in failed[i]} == code
        ]
        first = min((round(x["first_seen_s"]) for x in own), default="missed")
        print(f"| `{name}` | {first} | {', '.join(x['id'] for x in own)} |")
        counts += [len(own)] if own else []
    print(f"\n{len(counts)} faults were found, under {sum(counts)} ids")


if __name__ == "__main__":
    main(*sys.argv[1:])
