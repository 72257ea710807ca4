"""Measures stridefuzz on known bugs: is each caught when handed over, and is it found blind?

    python3 bench/ground_truth.py --release 2.8.0 --python EXE --out DIR

The cases are in bench/cases. Results that are already in DIR are used again.
"""

from __future__ import annotations

import argparse
import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict

from campaigns import exit_code, summary_in

PASSING = ("ok", "refused")
UNKNOWN = ("invalid", "-")
LAYOUTS = ("stride", "offset", "alias")  # The table's `ok` says nothing of those.
Finding = Dict[str, Any]


@dataclass
class Row:
    case: str
    pipeline: str
    verdict: str
    findings: list[Finding]


def summary_of(out: Path, *command: object) -> dict[str, Any]:
    if not (out / "finished").exists():
        exit_code(*command, "--device", "cpu", "--out", out)
        (out / "finished").touch()
    return summary_in(out)


def hand_over(cases: Path, release: str, python: str, out: Path) -> list[Row]:
    with (cases / "truth.tsv").open(encoding="utf-8-sig") as file:
        truth = [row for row in csv.DictReader(file, delimiter="\t") if row[release] not in UNKNOWN]
    rows = []
    for pipeline in sorted({row["pipeline"] for row in truth}):
        verdicts = {row["case"]: row[release] for row in truth if row["pipeline"] == pipeline}
        files = [cases / f"{case}.py" for case in verdicts]
        options = ("--pipeline", pipeline, "--python", python)
        summary = summary_of(out / pipeline, "check", *files, *options)
        for case, verdict in verdicts.items():
            results = [result for result in summary["cases"] if Path(result["file"]).stem == case]
            ids = {id for result in results for id in result["findings"]}
            findings = [finding for finding in summary["findings"] if finding["id"] in ids]
            rows.append(Row(case, pipeline, verdict, findings))
    return rows


def short_name(finding: Finding) -> str:
    return str(finding["op"]).split(".")[1] if finding["op"] else "-"


def judge_hand_over(rows: list[Row]) -> None:
    lines = Path(__file__).with_name("guilty_operators.tsv").read_text().splitlines()
    guilty = {line.split()[0]: line.split()[1:] for line in lines if not line.startswith("#")}
    failing = [row for row in rows if row.verdict not in PASSING]
    passing = [row for row in rows if row.verdict in PASSING]
    missed = [row for row in failing if not row.findings]
    misblamed = [
        row
        for row in failing
        if row.findings and not any(short_name(f) in guilty.get(row.case, ()) for f in row.findings)
    ]
    alarmed = [row for row in passing if any(f["kind"] not in LAYOUTS for f in row.findings)]
    for label, some in (("missed", missed), ("misblamed", misblamed), ("alarm", alarmed)):
        for row in some:
            print(f"  {label}: {row.case} in {row.pipeline} ({row.verdict})", end="")
            print("", *(finding["id"] for finding in row.findings))
    caught = len(failing) - len(missed)
    print(f"Handed over: {caught} of {len(failing)} caught, {caught - len(misblamed)} with the")
    print(f"right operator; {len(alarmed)} alarms in {len(passing)} that pass")


def cause_of(finding: Finding) -> tuple[str, ...]:
    """Its id, but for the overload."""
    subject, *rest = finding["id"].split("-")
    return (subject.split(".")[0], *rest)


def judge_blind(rows: list[Row], summary: dict[str, Any], seconds: float) -> None:
    causes: dict[str, set[tuple[str, ...]]] = {}
    for row in rows:
        if row.verdict not in PASSING and not row.case.startswith("custom_op"):
            causes.setdefault(row.case, set()).update(map(cause_of, row.findings))
    found = 0
    for case, own in sorted(causes.items()):
        times = [f["first_seen_s"] for f in summary["findings"] if cause_of(f) in own]
        times = [time for time in times if time <= seconds]
        print(f"  {case:36}", f"{min(times):6.0f} s" if times else "  missed")
        found += bool(times)
    print(f"Blind: {found} of {len(causes)} in {summary['cpu_seconds']:.0f} CPU seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="?", default=Path(__file__).with_name("cases"))
    parser.add_argument("--release", required=True, help="a column of truth.tsv")
    parser.add_argument("--python", required=True, help="an interpreter with that release")
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--minutes", type=float, default=30, help="of blind search; 0 for none")
    args = parser.parse_args()
    rows = hand_over(args.cases, args.release, args.python, args.out)
    judge_hand_over(rows)
    if args.minutes:
        options = ("--python", args.python, "--jobs", 1, "--seed", 1, "--time", f"{args.minutes}m")
        judge_blind(rows, summary_of(args.out / "blind", "run", *options), 60 * args.minutes)


if __name__ == "__main__":
    main()
