"""What earlier releases stored and offered. No test here needs PyTorch to keep one of its bugs."""

import dataclasses
import json
import pickle
import re
import shutil
import sqlite3

import pytest
import torch

import stridefuzz as api
from conftest import ROOT, ids_in, native, stridefuzz, summary_of, with_status

RELEASED = ROOT / "tests" / "released" / "f0a9018"
LATER = RELEASED.with_name("670e9e0")
SUMMARY = json.loads((RELEASED / "campaign" / "summary.json").read_text())
IDS = {finding["id"] for finding in SUMMARY["findings"]}
ESCAPES = {id for id in IDS if id.endswith("-native")}


def fields(value, path=""):
    """Each path to a value, with the value's type. A null stands for any."""
    if isinstance(value, dict):
        return {x for key, item in value.items() for x in fields(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {x for item in value for x in fields(item, f"{path}[]")}
    return {(path, type(value))}


def trigger_ids(summary, *statuses):
    findings = [x for x in summary["findings"] + summary["fixed"] if x["status"] in statuses]
    return {trigger["id"] for x in findings for trigger in x["triggers"]}


def contents_of(campaign):
    return {x.read_bytes() for x in (campaign / "findings").rglob("*") if x.is_file()}


@pytest.fixture
def folder(tmp_path):
    shutil.copy(RELEASED / "campaign.conf", tmp_path)
    return shutil.copytree(RELEASED / "campaign", tmp_path / "campaign")


@pytest.mark.parametrize("release", [RELEASED, LATER], ids=lambda x: x.name)
def test_each_command_has_its_flags(release):
    for command, *flags in map(str.split, (release / "flags.txt").read_text().splitlines()):
        gone = set(flags) - set(re.findall(r"--[a-z-]+", stridefuzz(command, "--help").stdout))
        # Only our own Python package passed this one, and no manual showed it.
        assert gone <= ({"--captured"} if command == "watch" else set())


@pytest.mark.parametrize("release", [RELEASED, LATER], ids=lambda x: x.name)
def test_the_database_gives_every_field_of_the_summary_back(tmp_path, release):
    folder = shutil.copytree(release / "campaign", tmp_path / "campaign")
    summary = json.loads((folder / "summary.json").read_text())
    merged = summary_of("merge", tmp_path / "merged", folder)
    for finding in summary["findings"]:
        finding.pop("alias", None)
    assert fields(summary) <= fields(merged)
    for ours, theirs in zip(merged["findings"], summary["findings"], strict=True):
        names = theirs.keys() - {"merged"}
        assert {name: ours[name] for name in names} == {name: theirs[name] for name in names}
    for name in summary.keys() - {"findings", "pipelines"}:
        assert merged[name] == summary[name], name
    for label, counts in summary["pipelines"].items():
        assert counts.items() <= merged["pipelines"][label].items()
    for file in (folder / "findings").rglob("*.*"):
        copy = tmp_path / "merged" / file.relative_to(folder)
        assert file.is_dir() or copy.read_bytes() == file.read_bytes()


def test_the_campaign_file_goes_on_in_its_folder(folder):
    done = stridefuzz("run", "--config", folder.with_name("campaign.conf"), "--programs", 1)
    assert done.returncode in (1, 4), done.stderr  # One program cannot call all of its `ops`.
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["round"], summary["seed"]) == (2, 11)
    assert trigger_ids(summary, "known", "fixed") >= IDS
    assert trigger_ids(summary, "known") >= ESCAPES
    assert all(x["tested"] for x in summary["findings"] + summary["fixed"]), summary


def test_a_campaign_with_findings_of_inductor_goes_on(tmp_path):
    home = shutil.copytree(LATER, tmp_path / "home")
    before = json.loads((home / "campaign" / "summary.json").read_text())
    done = stridefuzz("run", "--config", home / "campaign.conf", "--programs", 1)
    assert done.returncode in (0, 4), done.stdout + done.stderr
    summary = json.loads((home / "campaign" / "summary.json").read_text())
    still_there = ("known",) if summary["torch"] == before["torch"] else ("known", "fixed")
    assert trigger_ids(summary, *still_there) >= with_status(before, "new")
    if summary["torch"] == before["torch"]:
        assert ids_in(summary) == ["_softmax.out-value-strided", "any-dtype-inductor"]
        folders = (home / "campaign" / "findings").iterdir()
        assert sorted(x.name for x in folders) == ids_in(summary)
        assert contents_of(LATER / "campaign") <= contents_of(home / "campaign")
        assert sum(x["hits"] for x in summary["findings"]) >= sum(
            x["hits"] for x in before["findings"]
        )
    assert all(x["tested"] for x in summary["findings"] + summary["fixed"]), summary


def test_a_database_alone_opens_whole(tmp_path):
    with sqlite3.connect(tmp_path / "campaign.db") as database:
        database.executescript((RELEASED / "campaign-db.sql").read_text())
        query = "SELECT finding, content FROM files WHERE name='repro.sfz'"
        ((stored, repro),) = database.execute(query).fetchall()
    assert stridefuzz("report", tmp_path).returncode == 0
    summary = native(tmp_path, "escaped-factory")
    assert stored in with_status(summary, "known")
    assert summary["round"] > 1
    assert summary["coverage"]["cells"] > 0
    assert (tmp_path / "findings" / stored / "repro.sfz").read_bytes() == repro


def test_its_programs_replay_under_their_ids_and_its_known_file_accepts_them(folder):
    programs = [folder / "findings" / id / "repro.sfz" for id in sorted(ESCAPES)]
    options = ("--fault", "escaped-factory", "--device", "cpu")
    done = stridefuzz("replay", *programs, *options)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "still fails: 2")
    assert stridefuzz("replay", *programs, *options, "--known", folder).returncode == 0


def test_its_repro_replays_and_is_known_by_its_id(tmp_path):
    repro = RELEASED / "check" / "findings" / "mine.dense-stride" / "repro.py"
    done = stridefuzz("replay", repro, "--device", "cpu")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "still fails: 1")
    (tmp_path / "known.txt").write_text("mine.dense-stride\n")
    assert stridefuzz("replay", repro, "--device", "cpu", "--known", tmp_path).returncode == 0

    summary = summary_of("check", tmp_path / "out", repro, "--pipeline", "fake", "--device", "cpu")
    released = json.loads((RELEASED / "check" / "summary.json").read_text())
    assert fields(released) <= fields(summary)
    assert with_status(summary, "new") == with_status(released, "new")


def test_a_known_file_is_written_back_unchanged(tmp_path, folder):
    summary_of("merge", tmp_path / "merged", folder, "--known", RELEASED / "known.txt")
    lines = set((tmp_path / "merged" / "known.txt").read_text().splitlines())
    assert {x for x in (RELEASED / "known.txt").read_text().splitlines() if x[0] != "#"} <= lines


def test_the_python_api_has_its_names_and_loads_what_it_pickled():
    names = {"Finding", "InconsistencyError", "StridefuzzError", "assert_consistent", "check"}
    assert names <= set(api.__all__)
    released = "id title severity pipeline phase kind op stage condition expected actual caveat"
    released += " rule repro witness issue"
    assert [field.name for field in dataclasses.fields(api.Finding)][:16] == released.split()
    operator = pickle.loads(b"cstridefuzz.operators\noperator_named\n(Vaten.neg.default\ntR.")
    assert operator is torch.ops.aten.neg.default
