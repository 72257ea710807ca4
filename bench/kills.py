"""Kills a campaign at random moments, and looks for what it had printed. Takes how often."""

from __future__ import annotations

import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

from campaigns import BINARY, campaign, exit_code

LONGEST_LIFE_S = 24  # Long enough for Inductor to be at work.
# A hit leaves the queue once it is triaged, so the database itself notes which have.
LOG_OF_TRIAGE = """
    CREATE TABLE triaged (description);
    CREATE TRIGGER note AFTER DELETE ON jobs
    BEGIN INSERT INTO triaged VALUES (old.description); END;
"""
SYMPTOMS = """
    SELECT description ->> 'symptom' FROM jobs UNION SELECT description ->> 'symptom' FROM triaged
"""


def printed_before_a_kill(out: Path, seed: int, seconds: float) -> str:
    options = ("--device", "cpu", "--jobs", 1, "--seed", seed, "--time", "1h", "--out", out)
    command = [str(word) for word in (BINARY, "run", *options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        time.sleep(seconds)
        run.kill()
        return run.communicate()[1]


def main(kills: str = "50") -> None:
    moments = random.Random(1)
    printed: dict[str, set[str]] = {"found": set(), "seen": set()}
    lost: dict[str, set[str]] = {"found": set(), "seen": set()}
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        campaign(out, "--pipeline", "fake", "--programs", 1)
        with closing(sqlite3.connect(out / "campaign.db")) as database:
            database.executescript(LOG_OF_TRIAGE)
        for seed in range(int(kills)):
            said = printed_before_a_kill(out, seed, moments.uniform(0.1, LONGEST_LIFE_S))
            exit_code("report", out)
            with closing(sqlite3.connect(out / "campaign.db")) as database:
                kept = {"seen": {x for (x,) in database.execute(SYMPTOMS)}}
            kept["found"] = {x.get("name") for x in ElementTree.parse(out / "junit.xml").iter()}
            for word, names in printed.items():
                names.update(re.findall(rf"^{word} ([^\s:]+)", said, re.MULTILINE))
                lost[word] |= names - kept[word]
    print(f"The folder opened after each of {kills} kills.")
    for word, what in (("found", "findings"), ("seen", "kinds of waiting hit")):
        print(f"Of {len(printed[word])} {what} that were printed, {len(lost[word])} were lost.")
        print(*sorted(lost[word]))


if __name__ == "__main__":
    main(*sys.argv[1:])
