"""The rule by which a finding counts as a cause of silently wrong results in ordinary code.

What reading and searching add to each is in cause_notes.toml.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import tomllib

NOTES = tomllib.loads(Path(__file__).with_name("cause_notes.toml").read_text())


def cause_of(finding: dict[str, Any]) -> str:
    names = [finding["id"], *(x["id"] for x in finding.get("triggers", []))]
    name = next((x for x in names if x in NOTES), finding["id"])
    return str(NOTES.get(name, {}).get("same_as", name))


def why_rejected(finding: dict[str, Any]) -> str | None:
    why: str | None = NOTES.get(cause_of(finding), {}).get("rejected")
    return why


def is_ordinary(finding: dict[str, Any]) -> bool:
    return finding["reach"] in ("eager", "default") and not finding["simulated"]


def silent_cause_of(finding: dict[str, Any]) -> str | None:
    is_silent = finding["severity"] == "wrong values" and not finding["caveat"]
    counts = is_silent and is_ordinary(finding) and not why_rejected(finding)
    return cause_of(finding) if counts else None
