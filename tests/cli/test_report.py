"""The report, in a real browser."""

import shutil
import sqlite3
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

from conftest import WRONG_FAKE_TANH, campaign, native, patch_python, stridefuzz

MARKUP = """</script><img src=x onerror="document.title='run'"> ]]> | *a* \x01"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its second night has one finding fixed, and others new."""
    out = tmp_path_factory.mktemp("report") / "nuit <b>d'été"
    native(out, "escaped-factory")
    python = patch_python(out.with_name("patched"), WRONG_FAKE_TANH)
    options = ("--pipeline", "fake,native", "--shapes=static", "--ops", "aten.tanh.default")
    campaign(out, *options, "--python", python, "--programs", 30)
    return out


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser):
    page = browser.new_page()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda x: x.url.endswith("report.html") or trouble.append(x.url))

    def open_report(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert trouble == []


def changed(folder, copy, statement, *parameters):
    shutil.copytree(folder, copy)
    with sqlite3.connect(copy / "campaign.db") as database:
        for sql in statement.split(";"):
            database.execute(sql, parameters if "?" in sql else ())
    assert stridefuzz("report", copy).returncode == 0
    return copy


def test_a_finding_shows_its_rule_layouts_repro_and_witness(folder, show):
    page = show(folder)
    expect(page.locator("h1")).to_have_text(f"stridefuzz: {folder.name}")
    expect(page.locator(".finding .status").first).to_have_text("new")
    expect(page.locator(".finding .status").last).to_have_text("fixed")
    finding = page.locator("#finding-tanh-stride-meta")
    finding.locator("summary").click()
    expect(finding).to_contain_text("sitecustomize.py:")
    expect(finding.locator("figure b")).to_contain_text(["eager", "fake"])
    expect(finding.locator(".differs").first).to_be_visible()
    sources = [
        (folder / "findings/tanh-stride-meta" / x).read_text() for x in ("repro.py", "witness.py")
    ]
    assert finding.locator("pre").all_text_contents() == sources


def test_search_filters_and_the_heat_map(folder, show):
    page = show(folder)
    shown = page.locator(".finding:visible code")
    page.click("#standings button[value=fixed]")
    expect(shown).to_contain_text(["escape"])
    page.click("#standings button[value=fixed]")
    page.fill("#search", "TANH sitecustomize")
    expect(shown).to_have_text(["tanh-stride-meta"])
    page.fill("#operator", "tanh")
    expect(page.locator("#heat .cell:not(.never)", has_text="✕")).to_have_count(1)
    page.select_option("#rows", "unreached")
    expect(page.locator("#heat .cell:not(.never)")).to_have_count(0)
    page.fill("#operator", "cosh")
    expect(page.locator("#heat .cell.never").first).to_be_visible()
    expect(page.locator("#charts polyline")).to_have_count(3)


def test_messages_and_notes_stay_text(folder, show, tmp_path):
    statement = """UPDATE findings SET note = ?1, link = 'javascript://%0aalert(1)',
        description = json_set(description, '$.title', ?1, '$.actual', ?1, '$.op', ?1)"""
    copy = changed(folder, tmp_path / "copy", statement, MARKUP)
    page = show(copy)
    page.click("#finding-tanh-stride-meta summary")
    expect(page.locator("#finding-tanh-stride-meta dd", has_text=MARKUP)).to_have_count(2)
    expect(page.locator("img, a[href^=javascript]")).to_have_count(0)
    assert page.title() == "stridefuzz: copy"
    junit = ElementTree.parse(copy / "junit.xml")
    assert all(set(x.attrib) == {"classname", "name", "time"} for x in junit.iter("testcase"))
    failure = junit.find("testcase[@name='tanh-stride-meta']/failure")
    assert failure.text.startswith(MARKUP[:-1])
    assert r"\<img" in (copy / "report.md").read_text()


def test_a_thousand_findings_stay_usable(folder, show, tmp_path):
    statement = """
        CREATE TEMP TABLE ids AS WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 1000)
          SELECT 'copy' || i || '-stride' AS id FROM n;
        INSERT INTO files SELECT id, name, content FROM ids, files
          WHERE finding = 'tanh-stride-meta';
        INSERT INTO findings SELECT ids.id, description, change, changed_in, changed_on, tested_in,
          failed_on, remark, found_at, first_seen_s, patterns, is_accepted, link, note
          FROM ids, findings WHERE findings.id = 'tanh-stride-meta'"""
    page = show(changed(folder, tmp_path / "copy", statement))
    page.fill("#search", "copy777")
    page.click(".finding:visible summary")
    expect(page.locator(".finding:visible pre").first).to_contain_text("import torch")
    expect(page.locator(".finding:visible")).to_have_count(1)
