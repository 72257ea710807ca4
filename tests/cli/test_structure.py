"""The rules of docs/architecture.md that no compiler checks."""

import re

from conftest import ROOT, stridefuzz

# Each may include only those before it.
FOLDERS = """
    cuda_mock program laws kernels generators pipelines eager tracer
    oracle/compare oracle/blame oracle/scenarios oracle/reduce oracle/locate oracle/witness
    oracle/repro oracle/import protocol engine fuzz/libfuzzer
    fuzz/os fuzz/store fuzz/report fuzz/workers fuzz/sources fuzz/schedule fuzz/bugs
    fuzz/ledger fuzz/triage fuzz/campaign fuzz/cases fuzz/watch fuzz/commands fuzz/cli
"""


def sources():
    for folder in FOLDERS.split():
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".h", ".cpp", ".cu"):
                yield folder, path, path.read_text()


def test_includes_go_one_way():
    order = FOLDERS.split()
    count = 0
    for folder, path, text in sources():
        for header in re.findall(r'^#include "(.+)"', text, re.MULTILINE):
            (home,) = [x for x in order if header.startswith(x + "/")]
            assert order.index(home) <= order.index(folder), f"{path} includes {header}"
            count += 1
    assert count > 300


def test_only_its_own_folder_and_the_command_line_name_a_pipeline(tmp_path):
    refusal = stridefuzz("run", "--pipeline", "?", "--out", tmp_path).stderr
    names = re.findall(r"\w+", refusal.partition("there are")[2])[:-4]
    assert "inductor" in names
    texts = [
        (path, text) for folder, path, text in sources() if folder not in ("pipelines", "fuzz/cli")
    ]
    texts += [(path, path.read_text()) for path in (ROOT / "python").rglob("*.py")]
    # The one compares the words of operators such as native_batch_norm, and the other has a verb.
    plain_words = {"rules.cpp": "native", "retests.cpp": "passes"}
    for path, text in texts:
        for name in set(names) - {plain_words.get(path.name)}:
            assert f'"{name}"' not in text, f"{path} names {name}"


def test_the_manuals_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}

    links = [
        (page, *link.partition("#")[::2])
        for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
        for link in re.findall(r"\]\((?!http)([\w./#-]+)\)", page.read_text())
    ]
    assert len(links) > 100
    broken = [
        (page.name, file, anchor)
        for page, file, anchor in links
        if not (target := page.parent / file if file else page).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert not broken
