"""Aiming at Inductor's patterns, what --coverage reports, and ids that come from a pattern."""

import re
import shutil
import subprocess
from textwrap import dedent

import pytest
from playwright.sync_api import expect, sync_playwright

from conftest import PLANTED, PYTHON, ROOT, campaign, ids_in, stridefuzz

WITH_BUG = ("--import", PLANTED / "pattern.py")
IN_PASSES = ("--pipeline", "passes", "--shapes", "static", "--forward-only", "--coverage")
FOUND = "three_in_a_row-value-inductor"


@pytest.mark.usefixtures("cold_start")
def test_a_pattern_that_is_registered_at_run_time_is_spelled_and_blamed(tmp_path):
    out = tmp_path
    summary = campaign(out, *IN_PASSES, "--programs", 6, "--source", "patterns", *WITH_BUG)
    assert FOUND in ids_in(summary)
    code = summary["code"]
    assert code["patterns_applied"] == ["three_in_a_row"]
    assert "never_wanted" in code["patterns_not_applied"]
    if code["files"]:  # From Python 3.12 on.
        matcher = code["files"]["_inductor/pattern_matcher.py"]
        assert 0 < matcher["reached"] < matcher["lines"] and matcher["branches"] > 0
        assert "PatternMatcherPass.apply" not in matcher["never_called"]
        assert "PatternPrettyPrinter.run" in matcher["never_called"]

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((out / "report.html").as_uri())
        page.get_by_text("were never applied").click()
        expect(page.get_by_text("never_wanted")).to_be_visible()

    # Release f0a9018 named the operator, and what it has stored still matches.
    (finding,) = (x for x in summary["findings"] if x["id"] == FOUND)
    program = (out / finding["program"]).read_text()
    earlier = finding["op"].removeprefix("aten.").removesuffix(".default") + "-value-inductor"
    programs = out / "programs"
    programs.mkdir()
    (programs / "today.sfz").write_text(program)
    (programs / "earlier.sfz").write_text(program.replace(FOUND, earlier))
    done = stridefuzz("replay", programs, "--device", "cpu", "--shapes", "static", *WITH_BUG)
    assert done.stdout.endswith("still fails: 2\n"), done.stdout


def test_the_plainest_attention_is_read_with_a_number_for_its_scale():
    source = """
        from stridefuzz._worker.aiming.patterns import read_patterns
        for x in read_patterns("cpu")["recorded"]:
            print(*x["recordings"][0]["statements"].splitlines())
    """
    done = subprocess.run(
        [PYTHON, "-c", dedent(source)], cwd=ROOT / "python", capture_output=True, text=True
    )
    assert re.search(r"div.Tensor\(v\d+, 3.0\) v\d+ = aten.softmax", done.stdout), done.stderr
