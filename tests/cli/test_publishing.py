"""scripts/publish_causes.py, which writes docs/causes.md."""

import importlib
import re

import pytest

from conftest import ROOT, WRONG_FAKE_TANH, stridefuzz, write_program


@pytest.fixture
def publisher(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return importlib.import_module("publish_causes")


def test_the_page_reads_back_whole(publisher):
    page = publisher.PAGE.read_text()
    release, minutes = re.search(r"PyTorch (\S+)\n.*?(\d+) CPU minutes", page, re.DOTALL).groups()
    assert publisher.page_of(release, int(minutes), publisher.earlier_entries(page)) == page


def test_a_duplicate_of_a_published_bug_is_no_news(publisher):
    entries = publisher.earlier_entries(publisher.PAGE.read_text())
    findings = {
        name: {"id": name, "triggers": [], "priority": "high", "simulated": False}
        for name in ("same_input-value-aot_eager", "another-value")
    }
    assert list(publisher.news_among(findings, entries)) == ["another-value"]


def test_only_a_witness_that_shows_its_own_id_stays(tmp_path, patched_python, publisher):
    calls = "input x: float32[2, 3] order=[1, 0]\ny = aten.tanh.default(x)\noutput y\n"
    names = ["tanh-stride-meta", "cos-stride"]
    for name in names:
        write_program(tmp_path / f"{name}.sfz", f"{calls}expect {name} in fake\n")
    options = ("--python", patched_python(WRONG_FAKE_TANH), "--device", "cpu")
    replayed = stridefuzz("replay", tmp_path, *options).stdout
    lines = [f"- `{x}`, [witness](../corpus/witnesses/{x}.sfz)" for x in names]
    page = publisher.without_stray_witnesses("\n".join(lines), replayed)
    assert page.splitlines() == [lines[0], "- `cos-stride`"], replayed
    assert [x.stem for x in tmp_path.glob("*.sfz")] == names[:1]
