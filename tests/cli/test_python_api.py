import subprocess
import sys

import pytest
import torch

import stridefuzz
from conftest import ROOT, write_case, write_program

OPERATOR = """
    library = torch.library.Library("mine", "DEF")
    library.define("dense(Tensor x) -> Tensor")
    library.impl("dense", lambda x: x.contiguous() * 2, "CPU")
    library.impl("dense", torch.empty_like, "Meta")
"""
PLANTED = "input x: float32[2, 3]{}\ny = stridefuzz.planted.default(x)\noutput y\n{}"
EXPECTED = "expect stridefuzz.planted-stride in decomp"


def test_a_lambda_is_checked_and_the_error_shows_the_repro(tmp_path):
    options = {"imports": write_case(tmp_path / "mine.py", OPERATOR), "out": tmp_path / "out"}
    with pytest.raises(stridefuzz.InconsistencyError) as raised:
        stridefuzz.assert_consistent(
            lambda x: torch.ops.mine.dense(x.sin()), torch.ones(2, 3), pipelines="fake", **options
        )
    (finding,) = raised.value.findings
    assert (finding.id, finding.op) == ("mine.dense-stride", "mine.dense.default")
    assert finding.witness.exists() and finding.source.file == __file__
    assert "fails when: the input is permuted" in str(finding)
    assert finding.repro.read_text() in str(raised.value)


def test_a_sound_module_has_no_findings(tmp_path):
    module = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.ReLU())
    pipelines = ["fake", "aot_eager"]
    more = {"examples": [{"input": torch.ones(5, 3)}], "timeout": "1m", "memory": 4096}
    found = stridefuzz.check(
        module, input=torch.ones(4, 3), pipelines=pipelines, out=tmp_path, **more
    )
    assert found == []
    assert "aot_eager (dynamic)" in (tmp_path / "summary.json").read_text()


def test_what_cannot_be_checked_is_not_called_consistent(tmp_path):
    with pytest.raises(stridefuzz.StridefuzzError, match="ZeroDivisionError"):
        stridefuzz.check(lambda x: 1 // 0, torch.ones(1), pipelines="fake", out=tmp_path)
    with pytest.raises(stridefuzz.StridefuzzError, match="no pipeline could be compared"):
        stridefuzz.check(lambda x: x.nonzero(), torch.ones(1), pipelines="fake", out=tmp_path)


def test_the_plugin_makes_strict_xfails_of_known_findings(tmp_path, monkeypatch):
    turned = " order=[1, 0]"
    entries = {"<new> & more": (turned, ""), "known": (turned, EXPECTED)}
    entries.update(mended=("", EXPECTED), sound=("", ""))
    for name, parts in entries.items():
        write_program(tmp_path / f"{name}.sfz", PLANTED.format(*parts))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    counter = tmp_path / "counter.py"
    counter.write_text("with open('replays', 'a') as file: file.write('x')")
    options = [
        "-n2",
        "-p",
        "stridefuzz.pytest_plugin",
        f"--stridefuzz=--pipeline decomp --import {counter}",
    ]
    command = [sys.executable, "-m", "pytest", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "2 failed, 1 passed, 1 xfailed" in done.stdout
    assert "[XPASS(strict)] fixed" in done.stdout
    assert (tmp_path / "replays").read_text() == "x"
