"""What reading a finding and searching the tracker add to it, from cause_notes.toml."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import tomllib

NOTES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def first_id(name: str) -> str:
    """Of the bug that has this id too."""
    return str(NOTES.get(name, {}).get("same_as", name))


def cause_of(finding: dict[str, Any]) -> str:
    names = [finding["id"], *(x["id"] for x in finding["triggers"])]
    name = next((x for x in names if x in NOTES), finding["id"])
    return first_id(name)


def note_on(finding: dict[str, Any]) -> dict[str, str]:
    note: dict[str, str] = NOTES.get(cause_of(finding), {})
    return note


def is_high(finding: dict[str, Any]) -> bool:
    return finding["priority"] == "high" and "low" not in note_on(finding)
