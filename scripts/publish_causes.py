"""Rewrites docs/causes.md and corpus/witnesses from a campaign: publish_causes.py DIR"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WITNESSES = ROOT / "corpus" / "witnesses"
CHEAP_PIPELINES = "fake,decomp,relayout,native,functionalize"


def cell(text: object) -> str:
    return re.sub(r"([\\`*|<\[])", r"\\\1", str(text))


def copy_witness(campaign: Path, finding: dict[str, Any]) -> str:
    """Returns a link to it, if there is one that fails every time."""
    if not finding["witness"] or finding["flaky"]:
        return ""
    is_own = finding["witness"] == finding["repro"]
    source = campaign / (finding["program"] if is_own else finding["witness"])
    program = source.with_suffix(".sfz").read_text()
    (WITNESSES / f"{finding['id']}.sfz").write_text(program.replace("\nfound ", "\nexpect "))
    return f"[{finding['first_backend']}](../corpus/witnesses/{finding['id']}.sfz)"


def replay(path: Path, *options: str) -> str:
    command = [str(ROOT / "build" / "stridefuzz"), "replay", str(path), "--device", "cpu", *options]
    return subprocess.run(command, capture_output=True, text=True).stdout


def current_findings(campaign: Path, findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those that this build still reports. A flaky one may pass by chance."""
    ids = re.findall(r"^still fails .*/([^/]+)/[^/]+$", replay(campaign), re.MULTILINE)
    return [finding for finding in findings if finding["id"] in ids or finding["flaky"]]


def accept_bystanders() -> None:
    """A witness may meet other causes too, in pipelines that its own is not built on."""
    replayed = replay(WITNESSES, "--pipeline", CHEAP_PIPELINES, "--shapes", "static")
    for name, notes in re.findall(r"([^/\n]+\.sfz)\n((?: .*\n)*)", replayed):
        with (WITNESSES / name).open("a") as file:
            file.writelines(
                f"expect {found}\n" for found in re.findall(r"new: (\S+ in \w+)", notes)
            )


def row(campaign: Path, finding: dict[str, Any]) -> str:
    rule = finding["rule"]
    where = finding["stage"] + (f", `{rule['file']}:{rule['line']}`" if rule else "")
    flaky = " (flaky)" if finding["flaky"] else ""
    cells = [f"`{finding['id']}`{flaky}", where, cell(finding["condition"] or "")]
    return "| " + " | ".join([*cells, copy_witness(campaign, finding)]) + " |"


def main(campaign: Path) -> None:
    summary = json.loads((campaign / "summary.json").read_text())
    findings = current_findings(campaign, summary["findings"])
    shutil.rmtree(WITNESSES, ignore_errors=True)
    WITNESSES.mkdir()
    lines = [
        f"# Causes in PyTorch {summary['torch']}",
        "",
        f"`make causes` writes this page. One campaign on {summary['device']} found these"
        f" {len(findings)} in {summary['cpu_seconds'] / 60:.0f} CPU minutes.",
        "[Findings](findings.md) explains the ids and the ranks. The last column links to the",
        "witness, and names the first `torch.compile` backend in which it fails.",
    ]
    severity = None
    for finding in findings:
        if finding["severity"] != severity:
            severity = finding["severity"]
            lines += ["", f"## {severity.capitalize()}", ""]
            lines += ["| Id | Stage and rule | Fails when | Witness |", "|---|---|---|---|"]
        lines.append(row(campaign, finding))
    accept_bystanders()
    (ROOT / "docs" / "causes.md").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
