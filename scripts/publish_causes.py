"""Rewrites docs/causes.md and its programs in corpus/ from a campaign: publish_causes.py DIR

What reading and searching add to a silently wrong result is in cause_notes.toml.
"""

from __future__ import annotations

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import tomllib

ROOT = Path(__file__).resolve().parents[1]
CAUSES = ROOT / "corpus" / "causes"
WITNESSES = ROOT / "corpus" / "witnesses"
NOTES = tomllib.loads(Path(__file__).with_name("cause_notes.toml").read_text())
ORDINARY = "Crashes and errors in plain eager or under default torch.compile"
OTHERS = "In less ordinary code, or with no harm shown"
CHEAP_PIPELINES = "fake,decomp,relayout,native,functionalize"


def cell(text: object) -> str:
    return re.sub(r"([\\`*|<\[])", r"\\\1", str(text))


def copy_program(source: Path, folder: Path, name: str) -> str:
    """Returns a link's target."""
    (folder / f"{name}.sfz").write_text(source.read_text().replace("\nfound ", "\nexpect "))
    return f"../corpus/{folder.name}/{name}.sfz"


def is_ordinary(finding: dict[str, Any]) -> bool:
    return finding["reach"] in ("eager", "default") and not finding["simulated"]


def is_silent(finding: dict[str, Any]) -> bool:
    return is_ordinary(finding) and finding["severity"] == "wrong values" and not finding["caveat"]


def copy_witness(campaign: Path, finding: dict[str, Any]) -> str:
    """Returns a link to it, if it is ordinary code and has a program that fails every time."""
    if not finding["witness"] or finding["flaky"] or not is_ordinary(finding):
        return ""
    is_own = finding["witness"] == finding["repro"]
    source = (campaign / (finding["program"] if is_own else finding["witness"])).with_suffix(".sfz")
    if not source.exists():  # It is a script in eager alone.
        return ""
    return f"[witness]({copy_program(source, WITNESSES, finding['id'])})"


def replay(path: Path, *options: str) -> str:
    command = [str(ROOT / "build" / "stridefuzz"), "replay", str(path), "--device", "cpu", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1, 4):  # Anything else is no verdict.
        raise SystemExit(done.stderr)
    return done.stdout


def keep_earlier_causes(found: set[str]) -> list[str]:
    """Removes the programs of those that were found again or are gone, and names the others."""
    for name in found:
        (CAUSES / f"{name}.sfz").unlink(missing_ok=True)
    if any(CAUSES.iterdir()):
        for path in re.findall(r"^fixed +(.+\.sfz)$", replay(CAUSES), re.MULTILINE):
            Path(path).unlink()
    return sorted(path.stem for path in CAUSES.iterdir())


def accept_bystanders() -> None:
    """A witness may meet other causes too, in pipelines that its own is not built on."""
    replayed = replay(WITNESSES, "--pipeline", CHEAP_PIPELINES, "--shapes", "static")
    for name, notes in re.findall(r"([^/\n]+\.sfz)\n((?: .*\n)*)", replayed):
        with (WITNESSES / name).open("a") as file:
            file.writelines(
                f"expect {found}\n" for found in re.findall(r"new: (\S+ in \w+)", notes)
            )


def without_stray_witnesses(page: str) -> str:
    """A witness that replays under another id would fail `make test`."""
    for path in map(
        Path, re.findall(r"^fails differently +(.+)$", replay(WITNESSES), re.MULTILINE)
    ):
        print(f"Left out: the witness {path.name}, which replays under another id")
        path.unlink()
        page = re.sub("(, )?" + re.escape(f"[witness](../corpus/witnesses/{path.name})"), "", page)
    return page


def place_of(finding: dict[str, Any]) -> str:
    rule = finding["rule"]
    parts = [finding["stage"], finding["pass"] and f"`{finding['pass']}`"]
    return ", ".join(filter(None, [*parts, rule and f"`{rule['file']}:{rule['line']}`"]))


def link_to(campaign: Path, finding: dict[str, Any]) -> str:
    program = copy_program(campaign / finding["program"], CAUSES, finding["id"])
    notes = [name for name in ("flaky", "simulated") if finding[name]]
    return f"[`{finding['id']}`]({program})" + "".join(f" ({note})" for note in notes)


def row(campaign: Path, finding: dict[str, Any]) -> str:
    cells = [link_to(campaign, finding), finding["severity"], finding["reach"], place_of(finding)]
    cells += [cell(finding["condition"] or ""), copy_witness(campaign, finding)]
    return "| " + " | ".join(cells) + " |"


def code_of(script: Path) -> str:
    """Its program and its inputs, without what compares."""
    source = script.read_text()
    functions = [x for x in ast.parse(source).body if isinstance(x, ast.FunctionDef)]
    shown = [x for x in functions if x.name in ("program", "make_inputs", "make_tangents")]
    return "\n\n".join(ast.get_source_segment(source, x) or "" for x in shown)


def section(campaign: Path, same: list[dict[str, Any]]) -> list[str]:
    """For one silently wrong result, under all its ids."""
    first = same[0]
    note = NOTES.get(first["id"], {})
    links = [
        x for finding in same for x in (link_to(campaign, finding), copy_witness(campaign, finding))
    ]
    mode = "In eager" if first["reach"] == "eager" else "Under default `torch.compile`"
    return [
        "",
        f"### {note.get('title', first['id'])}",
        "",
        f"{mode}: {note.get('wrong', first['title'])}",
        "",
        "```python",
        code_of(campaign / (first["witness"] or first["repro"])),
        "```",
        "",
        f"- At fault: {note.get('at_fault', place_of(first))}",
        f"- Upstream: {note.get('upstream', 'not searched for')}",
        f"- Programs: {', '.join(filter(None, links))}",
    ]


def heading_of(finding: dict[str, Any]) -> str:
    if finding["law_note"]:
        return f"Wrong strides, where eager's law is: {finding['law'] or 'none that fits'}"
    is_harmful = finding["severity"] in ("crash", "error")
    return ORDINARY if is_harmful and is_ordinary(finding) else OTHERS


def main(campaign: Path) -> None:
    summary = json.loads((campaign / "summary.json").read_text())
    silent: dict[str, list[dict[str, Any]]] = {}
    rest = []
    rejected = []
    for finding in summary["findings"]:
        cause = NOTES.get(finding["id"], {}).get("same_as", finding["id"])
        if why := NOTES.get(cause, {}).get("rejected"):
            rejected.append(f"- `{finding['id']}`: {why}")
        elif is_silent(finding):
            silent.setdefault(cause, []).append(finding)
        else:
            rest.append(finding)
    earlier = keep_earlier_causes({x["id"] for x in summary["findings"]})
    shutil.rmtree(WITNESSES)
    WITNESSES.mkdir()
    lines = [
        f"# Causes in PyTorch {summary['torch']}",
        "",
        f"`make causes` writes this page. One campaign on {summary['device']} made these"
        f" {len(summary['findings'])} findings in {summary['cpu_seconds'] / 60:.0f} CPU minutes.",
        "[Findings](findings.md) explains the ids, the ranks and the laws. Each id links to its",
        "program, which `stridefuzz replay` runs.",
        "",
        "## Silently wrong results",
        "",
        f"These {len(silent)} give wrong values, sizes or dtypes in ordinary code, with no error.",
        "Their descriptions, duplicates and upstream issues are model-labelled. The search covered",
        "a stored copy of PyTorch's tracker, so it may have missed an issue. Nothing was filed.",
    ]
    for cause, same in silent.items():
        lines += section(campaign, sorted(same, key=lambda x: x["id"] != cause))
    for heading in dict.fromkeys([ORDINARY, OTHERS, *sorted(map(heading_of, rest))]):
        lines += ["", f"## {heading}", ""]
        lines += ["| Id | Severity | Reach | Stage and rule | Fails when | |", "|---" * 6 + "|"]
        lines += [row(campaign, x) for x in rest if heading_of(x) == heading]
    if rejected:
        lines += ["", "## Reported, but not taken for bugs", "", *rejected]
    if earlier:
        lines += [
            "",
            "## Missed by this campaign",
            "",
            "Earlier ones found these, and none is fixed.",
            "",
        ]
        lines += [f"- [`{name}`](../corpus/causes/{name}.sfz)" for name in earlier]
    accept_bystanders()
    (ROOT / "docs" / "causes.md").write_text(without_stray_witnesses("\n".join(lines) + "\n"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
