"""Adds campaigns to docs/causes.md, and their programs to corpus/: publish_causes.py DIR...

What the page has from earlier campaigns stays, unless it is fixed.
"""

from __future__ import annotations

import ast
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from silent_causes import NOTES, cause_of, is_ordinary, silent_cause_of, why_rejected

ROOT = Path(__file__).resolve().parents[1]
CAUSES = ROOT / "corpus" / "causes"
WITNESSES = ROOT / "corpus" / "witnesses"
PAGE = ROOT / "docs" / "causes.md"
SILENT = "Silently wrong results"
ORDINARY = "Crashes and errors in plain eager or under default torch.compile"
OTHERS = "In less ordinary code, or with no harm shown"
UNRANKED = "Found by earlier releases, and not ranked"
CHEAP_PIPELINES = "fake,decomp,relayout,native,functionalize"
Finding = dict[str, Any]  # As in summary.json, and with its `campaign`.


class Entry(NamedTuple):
    heading: str
    text: str


def cell(text: object) -> str:
    return re.sub(r"([\\`*|<\[])", r"\\\1", str(text))


def copy_program(source: Path, folder: Path, name: str) -> str:
    """Returns a link's target."""
    (folder / f"{name}.sfz").write_text(source.read_text().replace("\nfound ", "\nexpect "))
    return f"../corpus/{folder.name}/{name}.sfz"


def copy_witness(finding: Finding) -> str:
    """Returns a link to it, if it is ordinary code and has a program that fails every time."""
    if not finding["witness"] or finding["flaky"] or not is_ordinary(finding):
        return ""
    is_own = finding["witness"] == finding["repro"]
    source = (finding["campaign"] / finding["program" if is_own else "witness"]).with_suffix(".sfz")
    if not source.exists():  # It is a script in eager alone.
        return ""
    return f"[witness]({copy_program(source, WITNESSES, finding['id'])})"


def replay(path: Path, *options: str) -> str:
    command = [str(ROOT / "build" / "stridefuzz"), "replay", str(path), "--device", "cpu", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1, 4):  # Anything else is no verdict.
        raise SystemExit(done.stderr)
    return done.stdout


def earlier_entries(page: str) -> dict[str, Entry]:
    """By the first id that each links to."""
    entries = {}
    for part in page.split("\n## ")[1:]:
        heading, _, body = part.partition("\n")
        for text in re.split(r"\n(?=### )", body) if heading == SILENT else body.splitlines():
            if link := re.search(r"\[`([^`]+)`\]\(\.\./corpus/causes/", text):
                entries[link[1]] = Entry(heading, text.strip())
    return entries


def fixed_causes() -> list[str]:
    return re.findall(r"^fixed +.+/([^/]+)\.sfz$", replay(CAUSES), re.MULTILINE)


def remove_programs(name: str) -> None:
    for folder in (CAUSES, WITNESSES):
        (folder / f"{name}.sfz").unlink(missing_ok=True)


def accept_bystanders(replayed: str) -> None:
    """A witness may meet other causes too, in its own pipeline or in the cheap ones."""
    for name, notes in re.findall(r"([^/\n]+\.sfz)\n((?: .*\n)*)", replayed):
        with (WITNESSES / name).open("a") as file:
            file.writelines(
                f"expect {found}\n" for found in re.findall(r"new: (\S+ in \w+)", notes)
            )


def without_stray_witnesses(page: str, replayed: str) -> str:
    """A witness that replays under another id would fail `make test`."""
    for path in map(Path, re.findall(r"^fails differently +(.+)$", replayed, re.MULTILINE)):
        print(f"Left out: the witness {path.name}, which replays under another id")
        path.unlink()
        page = re.sub("(, )?" + re.escape(f"[witness](../corpus/witnesses/{path.name})"), "", page)
    return page


def place_of(finding: Finding) -> str:
    rule = finding["rule"]
    parts = [finding["stage"], finding["pass"] and f"`{finding['pass']}`"]
    return ", ".join(filter(None, [*parts, rule and f"`{rule['file']}:{rule['line']}`"]))


def link_to(finding: Finding) -> str:
    program = copy_program(finding["campaign"] / finding["program"], CAUSES, finding["id"])
    notes = [name for name in ("flaky", "simulated") if finding[name]]
    return f"[`{finding['id']}`]({program})" + "".join(f" ({note})" for note in notes)


def row(finding: Finding) -> str:
    cells = [link_to(finding), finding["severity"], finding["reach"], place_of(finding)]
    cells += [cell(finding["condition"] or ""), copy_witness(finding)]
    return "| " + " | ".join(cells) + " |"


def code_of(script: Path) -> str:
    """Its program and its inputs, without what compares."""
    source = script.read_text()
    defined = [x for x in ast.parse(source).body if isinstance(x, (ast.FunctionDef, ast.ClassDef))]
    (program,) = (x for x in defined if x.name == "program")
    used = {x.id for x in ast.walk(program) if isinstance(x, ast.Name)}
    shown = [x for x in defined if x.name in {*used, "program", "make_inputs", "make_tangents"}]
    return "\n\n".join(ast.get_source_segment(source, x) or "" for x in shown)


def section(same: list[Finding]) -> str:
    """For one silently wrong result, under all its ids."""
    first = same[0]
    note = NOTES.get(first["id"], {})
    links = [x for finding in same for x in (link_to(finding), copy_witness(finding))]
    mode = "In eager" if first["reach"] == "eager" else "Under default `torch.compile`"
    lines = [
        f"### {note.get('title', first['id'])}",
        "",
        f"{mode}: {note.get('wrong', first['title'])}",
        "",
        "```python",
        code_of(first["campaign"] / (first["witness"] or first["repro"])),
        "```",
        "",
        f"- At fault: {note.get('at_fault', place_of(first))}",
        f"- Upstream: {note.get('upstream', 'not searched for')}",
        f"- Programs: {', '.join(filter(None, links))}",
    ]
    return "\n".join(lines)


def heading_of(finding: Finding) -> str:
    if finding["law_note"]:
        return f"Wrong strides, where eager's law is: {finding['law'] or 'none that fits'}"
    is_harmful = finding["severity"] in ("crash", "error")
    return ORDINARY if is_harmful and is_ordinary(finding) else OTHERS


def read_campaigns(campaigns: list[Path]) -> tuple[str, float, dict[str, Finding]]:
    """Their PyTorch, their CPU minutes, and of each id the finding that says most."""
    summaries = {x: json.loads((x / "summary.json").read_text()) for x in campaigns}
    (release,) = {summary["torch"] for summary in summaries.values()}
    findings = [{**x, "campaign": path} for path, y in summaries.items() for x in y["findings"]]
    for id_ in sorted({x["id"] for x in findings if not x["program"]}):
        print(f"Left out: {id_}, which has no program for the corpus")
    findings = [x for x in findings if x["program"]]
    for finding in findings:
        # The page and the notes may have the bug under the id of one of its triggers.
        names = [finding["id"], *(x["id"] for x in finding["triggers"])]
        finding["id"] = next((x for x in names if (CAUSES / f"{x}.sfz").exists()), finding["id"])
    findings.sort(key=lambda x: (silent_cause_of(x) is not None, is_ordinary(x), -x["ops"]))
    minutes = sum(summary["cpu_seconds"] for summary in summaries.values()) / 60
    return release, minutes, {x["id"]: x for x in findings}


def add_entries(entries: dict[str, Entry], findings: dict[str, Finding]) -> None:
    silent: dict[str, list[Finding]] = {}
    for name, finding in findings.items():
        cause = cause_of(finding)
        # What the page has stays, unless the cause now turns out to be a silent one.
        heading = entries[cause].heading if cause in entries else UNRANKED
        if heading != UNRANKED and (heading == SILENT or not silent_cause_of(finding)):
            continue
        remove_programs(name)
        entries.pop(name, None)
        if silent_cause_of(finding):
            silent.setdefault(cause, []).append(finding)
        elif not why_rejected(finding):
            entries[name] = Entry(heading_of(finding), row(finding))
    for cause, same in silent.items():
        entries[cause] = Entry(SILENT, section(sorted(same, key=lambda x: x["id"] != cause)))


def page_of(release: str, minutes: float, entries: dict[str, Entry]) -> str:
    def under(heading: str) -> list[str]:
        return [entry.text for _, entry in sorted(entries.items()) if entry.heading == heading]

    lines = [
        f"# Causes in PyTorch {release}",
        "",
        f"Campaigns on the CPU found these {len(entries)} causes in {minutes:.0f} CPU minutes,"
        " and `make causes` adds to them.",
        "[Findings](findings.md) explains the ids, the ranks and the laws. Each id, which may be"
        " that of one trigger, links to its",
        "program, which `stridefuzz replay` runs.",
        "",
        f"## {SILENT}",
        "",
        f"These {len(under(SILENT))} give wrong values, sizes or dtypes in ordinary code,"
        " with no error.",
        "Their descriptions, duplicates and upstream issues are model-labelled. The search covered",
        "a stored copy of PyTorch's tracker, so it may have missed an issue. Nothing was filed.",
        "",
        "\n\n".join(under(SILENT)),
    ]
    headings = {entry.heading for entry in entries.values()} - {SILENT, UNRANKED}
    for heading in dict.fromkeys([ORDINARY, OTHERS, *sorted(headings)]):
        lines += ["", f"## {heading}", ""]
        lines += ["| Id | Severity | Reach | Stage and rule | Fails when | |", "|---" * 6 + "|"]
        lines += under(heading)
    lines += ["", "## Reported, but not taken for bugs", ""]
    lines += [f"- `{name}`: {x['rejected']}" for name, x in NOTES.items() if "rejected" in x]
    if under(UNRANKED):
        lines += ["", f"## {UNRANKED}", "", *under(UNRANKED)]
    return "\n".join(lines) + "\n"


def main(campaigns: list[Path]) -> None:
    release, minutes, findings = read_campaigns(campaigns)
    page = PAGE.read_text()
    entries = earlier_entries(page)
    if page.startswith(f"# Causes in PyTorch {release}\n"):
        minutes += int(re.findall(r"(\d+) CPU minutes", page)[0])
        gone = []
    else:
        gone = fixed_causes()
    for name in gone + [name for name, note in NOTES.items() if "rejected" in note]:
        entries.pop(name, None)
        remove_programs(name)
    add_entries(entries, findings)
    accept_bystanders(replay(WITNESSES, "--pipeline", CHEAP_PIPELINES, "--shapes", "static"))
    replayed = replay(WITNESSES)
    accept_bystanders(replayed)
    PAGE.write_text(without_stray_witnesses(page_of(release, minutes, entries), replayed))


if __name__ == "__main__":
    main([Path(x) for x in sys.argv[1:]])
