"""Rewrites docs/causes.md and its programs in corpus/ from a campaign: publish_causes.py DIR"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
CAUSES = ROOT / "corpus" / "causes"
WITNESSES = ROOT / "corpus" / "witnesses"
ORDINARY = "In plain eager or under default torch.compile"
OTHERS = "In less ordinary code, or with no harm shown"
CHEAP_PIPELINES = "fake,decomp,relayout,native,functionalize"


def cell(text: object) -> str:
    return re.sub(r"([\\`*|<\[])", r"\\\1", str(text))


def copy_program(source: Path, folder: Path, name: str) -> str:
    """Returns a link's target."""
    (folder / f"{name}.sfz").write_text(source.read_text().replace("\nfound ", "\nexpect "))
    return f"../corpus/{folder.name}/{name}.sfz"


def copy_witness(campaign: Path, finding: dict[str, Any]) -> str:
    """Returns a link to it, if it has a program that fails every time."""
    if not finding["witness"] or finding["flaky"] or finding["simulated"]:
        return ""
    is_own = finding["witness"] == finding["repro"]
    source = (campaign / (finding["program"] if is_own else finding["witness"])).with_suffix(".sfz")
    if not source.exists():  # It is a script in eager alone.
        return ""
    return f"[witness]({copy_program(source, WITNESSES, finding['id'])})"


def replay(path: Path, *options: str) -> str:
    command = [str(ROOT / "build" / "stridefuzz"), "replay", str(path), "--device", "cpu", *options]
    return subprocess.run(command, capture_output=True, text=True).stdout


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
    program = copy_program(campaign / finding["program"], CAUSES, finding["id"])
    notes = [name for name in ("flaky", "simulated") if finding[name]]
    name = f"[`{finding['id']}`]({program})" + "".join(f" ({note})" for note in notes)
    cells = [name, finding["severity"], finding["reach"], where, cell(finding["condition"] or "")]
    return "| " + " | ".join([*cells, copy_witness(campaign, finding)]) + " |"


def heading_of(finding: dict[str, Any]) -> str:
    if finding["law_note"]:
        return f"Wrong strides, where eager's law is: {finding['law'] or 'none that fits'}"
    is_harmful = finding["severity"] in ("wrong values", "crash", "error")
    return ORDINARY if is_harmful and finding["reach"] in ("eager", "default") else OTHERS


def main(campaign: Path) -> None:
    summary = json.loads((campaign / "summary.json").read_text())
    findings = summary["findings"]
    for folder in (CAUSES, WITNESSES):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    lines = [
        f"# Causes in PyTorch {summary['torch']}",
        "",
        f"`make causes` writes this page. One campaign on {summary['device']} found these"
        f" {len(findings)} in {summary['cpu_seconds'] / 60:.0f} CPU minutes.",
        "[Findings](findings.md) explains the ids, the ranks and the laws. Each id links to its",
        "program, which `stridefuzz replay` runs.",
    ]
    for heading in dict.fromkeys([ORDINARY, OTHERS, *sorted(map(heading_of, findings))]):
        lines += ["", f"## {heading}", ""]
        lines += ["| Id | Severity | Reach | Stage and rule | Fails when | |", "|---" * 6 + "|"]
        lines += [row(campaign, x) for x in findings if heading_of(x) == heading]
    accept_bystanders()
    (ROOT / "docs" / "causes.md").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
