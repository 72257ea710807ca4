"""Adds campaigns to docs/causes.md, and their programs to corpus/: publish_causes.py DIR...

What the page has from earlier campaigns stays, unless it is fixed or has become graver. For a new
release of PyTorch, each cause that was found again is written anew.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from cause_notes import cause_of, first_id, is_high, note_on

ROOT = Path(__file__).resolve().parents[1]
CAUSES = ROOT / "corpus" / "causes"
WITNESSES = ROOT / "corpus" / "witnesses"
SAMPLE = ROOT / "corpus" / "sample.txt"
PAGE = ROOT / "docs" / "causes.md"
HIGH = "High priority"
SIMULATED = "High priority, on a simulated GPU"
WRONG = "Wrong results of low priority"
LOUD = "Crashes and errors in eager, or under default torch.compile"
OTHERS = "In less ordinary code, or with no harm shown"
HEADINGS = (HIGH, SIMULATED, WRONG, LOUD, OTHERS)
CHEAP_PIPELINES = "fake,decomp,relayout,native,functionalize"
Finding = dict[str, Any]  # As in summary.json, and with its `campaign`.


class Entry(NamedTuple):
    heading: str
    text: str

    def ids(self) -> list[str]:
        line = self.text.splitlines()[-1]
        return re.findall(r"`([^`]+)`", line if self.heading == HIGH else line.partition(": ")[0])


def is_ordinary(finding: Finding) -> bool:
    return finding["reach"] in ("eager", "default") and not finding["simulated"]


def copy_program(source: Path, folder: Path, name: str) -> str:
    """Returns a link's target."""
    (folder / f"{name}.sfz").write_text(source.read_text().replace("\nfound ", "\nexpect "))
    return f"../corpus/{folder.name}/{name}.sfz"


def copy_witness(finding: Finding) -> str:
    """Returns a link to it, if it is ordinary code and has a program that fails every time."""
    if not (finding["witness"] and finding["program"] and is_ordinary(finding)) or finding["flaky"]:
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
    """By the first id of each."""
    entries = []
    for part in page.split("\n## ")[1:]:
        heading, _, body = part.partition("\n")
        start = "### " if heading == HIGH else "- "
        if heading in HEADINGS:
            entries += [Entry(heading, start + x.strip()) for x in body.split("\n" + start)[1:]]
    return {x.ids()[0]: x for x in entries}


def fixed_causes() -> list[str]:
    return re.findall(r"^fixed +.+/([^/]+)\.sfz$", replay(CAUSES), re.MULTILINE)


def remove_programs(entry: Entry) -> None:
    for name in entry.ids():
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
    """A witness that fails only under other ids would fail `make test`."""
    failing = r"^(?:still fails|fails differently) +(.+)\n((?: .*\n)*)"
    for name, notes in re.findall(failing, replayed, re.MULTILINE):
        path = Path(name)
        if f"known: {path.stem} in " in notes:
            continue
        print(f"Left out: the witness {path.name}, which does not show its own id")
        path.unlink()
        page = re.sub("(, )?" + re.escape(f"[witness](../corpus/witnesses/{path.name})"), "", page)
    return page


def place_of(finding: Finding) -> str:
    rule = finding["rule"]
    parts = [finding["stage"], finding["pass"] and f"`{finding['pass']}`"]
    return ", ".join(filter(None, [*parts, rule and f"`{rule['file']}:{rule['line']}`"]))


def links_to(finding: Finding) -> str:
    """A scenario has no program to link to."""
    name = f"`{finding['id']}`"
    if finding["program"]:
        program = finding["campaign"] / finding["program"]
        name = f"[{name}]({copy_program(program, CAUSES, finding['id'])})"
    name += "".join(f" ({x})" for x in ("flaky", "simulated") if finding[x])
    return ", ".join(filter(None, [name, copy_witness(finding)]))


def failing_script(finding: Finding) -> str:
    """That of its bug report, once it has failed with nothing of ours loaded."""
    report = (finding["campaign"] / finding["issue"]).read_text()
    script = str(re.findall(r"```python\n(.*?)\n```", report, re.DOTALL)[0])
    python = (ROOT / "build" / "interpreter").read_text().strip()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "repro.py").write_text(script)
        fresh = {"PATH": "/usr/bin:/bin", "TMPDIR": folder}
        done = subprocess.run(
            [python, "-I", "repro.py"], cwd=folder, env=fresh, capture_output=True, text=True
        )
    if not re.search(r"^(AssertionError|MISMATCH)", done.stderr, re.MULTILINE):
        raise SystemExit(f"The script of {finding['id']} shows no wrong result:\n{done.stderr}")
    return script


def section(same: list[Finding]) -> str:
    """For one bug of high priority, under all its ids."""
    first = same[0]
    note = note_on(first)
    return "\n".join(
        [
            f"### {note.get('title', first['title'])}",
            "",
            note.get("wrong", f"Eager gives {first['expected']}, and not {first['actual']}."),
            "",
            f"```python\n{failing_script(first)}\n```",
            "",
            f"- At fault: {note.get('at_fault', place_of(first))}",
            f"- Upstream: {note.get('upstream', 'not searched for')}",
            f"- Ids: {', '.join(map(links_to, same))}",
        ]
    )


def heading_of(finding: Finding) -> str:
    if is_high(finding):
        return SIMULATED if finding["simulated"] else HIGH
    if finding["severity"] == "wrong values":
        return WRONG
    return LOUD if finding["severity"] in ("crash", "error") and is_ordinary(finding) else OTHERS


def line_of(finding: Finding) -> str:
    note, heading = note_on(finding), heading_of(finding)
    if heading not in (SIMULATED, WRONG):
        return f"- {links_to(finding)}"
    why_low = note.get("low", finding["priority_reason"].partition(", and maintainers")[0])
    remark = why_low if heading == WRONG else note.get("wrong", finding["title"])
    upstream = f" (upstream: {note['upstream']})" if "upstream" in note else ""
    return f"- {links_to(finding)}: {remark}{upstream}"


def read_campaigns(campaigns: list[Path]) -> tuple[str, float, dict[str, Finding]]:
    """Their PyTorch, their last runs' CPU minutes, and of each id the finding that says most."""
    summaries = {x: json.loads((x / "summary.json").read_text()) for x in campaigns}
    (release,) = {summary["torch"] for summary in summaries.values()}
    findings = [{**x, "campaign": path} for path, y in summaries.items() for x in y["findings"]]
    findings.sort(key=lambda x: (-HEADINGS.index(heading_of(x)), -x["ops"]))
    minutes = sum(summary["cpu_seconds"] for summary in summaries.values()) / 60
    return release, minutes, {x["id"]: x for x in findings}


def news_among(findings: dict[str, Finding], entries: dict[str, Entry]) -> dict[str, Finding]:
    """Without those whose bug the page has already, under the same heading."""
    shown = {(y.heading, z) for y in entries.values() for x in y.ids() for z in (x, first_id(x))}
    return {
        name: x
        for name, x in findings.items()
        if shown.isdisjoint(
            (heading_of(x), y) for y in (name, cause_of(x), *(z["id"] for z in x["triggers"]))
        )
    }


def add_entries(entries: dict[str, Entry], findings: dict[str, Finding]) -> None:
    """A finding replaces the entries that have its id or a trigger's, unless one is graver."""
    high: dict[str, list[Finding]] = {}
    for finding in findings.values():
        heading = heading_of(finding)
        names = {finding["id"], *(x["id"] for x in finding["triggers"])}
        earlier = {x: y for x, y in entries.items() if not names.isdisjoint(y.ids())}
        if any(HEADINGS.index(x.heading) < HEADINGS.index(heading) for x in earlier.values()):
            continue
        for name in earlier:
            remove_programs(entries.pop(name))
        if heading == HIGH:
            high.setdefault(cause_of(finding), []).append(finding)
        else:
            entries[finding["id"]] = Entry(heading, line_of(finding))
    for cause, same in high.items():
        same.sort(key=lambda x: x["id"] != cause)
        entries[same[0]["id"]] = Entry(HIGH, section(same))


def page_of(release: str, minutes: float, entries: dict[str, Entry]) -> str:
    def under(heading: str) -> list[str]:
        return [entry.text for _, entry in sorted(entries.items()) if entry.heading == heading]

    lines = [
        f"# Causes in PyTorch {release}",
        "",
        f"Campaigns on the CPU found these {len(entries)} causes in {minutes:.0f} CPU minutes,"
        " and `make causes` adds to them. Each [id](reference/ids.md) links to its program, if it"
        " has one, which `stridefuzz replay` runs.",
        "",
        f"## {HIGH}",
        "",
        f"In these {len(under(HIGH))}, ordinary code [silently gets a wrong result]"
        "(findings.md#priority). Each script has failed in an isolated interpreter, with nothing of"
        " ours loaded. Descriptions, duplicates and upstream issues are model-labelled. The search"
        " covered a stored copy of PyTorch's tracker, so it may have missed an issue. Nothing was"
        " filed.",
        "",
        "\n\n".join(under(HIGH)),
    ]
    for heading in filter(under, HEADINGS[1:]):
        lines += ["", f"## {heading}", "", *under(heading)]
    return "\n".join(lines) + "\n"


def main(campaigns: list[Path]) -> None:
    release, minutes, findings = read_campaigns(campaigns)
    page = PAGE.read_text()
    entries = earlier_entries(page)
    if page.startswith(f"# Causes in PyTorch {release}\n"):
        minutes += int(re.findall(r"(\d+) CPU minutes", page)[0])
        findings, gone = news_among(findings, entries), []
    else:
        gone = fixed_causes()
    for name in gone:
        if name in entries:
            remove_programs(entries.pop(name))
    add_entries(entries, findings)
    accept_bystanders(replay(WITNESSES, "--pipeline", CHEAP_PIPELINES, "--shapes", "static"))
    replayed = replay(WITNESSES)
    accept_bystanders(replayed)
    PAGE.write_text(without_stray_witnesses(page_of(release, minutes, entries), replayed))
    sampled = SAMPLE.read_text().split()
    SAMPLE.write_text("".join(f"{x}\n" for x in sampled if (SAMPLE.parent / x).exists()))


if __name__ == "__main__":
    main([Path(x) for x in sys.argv[1:]])
