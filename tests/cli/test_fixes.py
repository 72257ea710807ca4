"""`verify`, and a run that reports only what its base does not show."""

import json
import shutil

import pytest
import torch
from torch._subclasses import FakeTensorMode

from conftest import (
    ROOT,
    campaign,
    ids_in,
    kinds_in,
    rule,
    run_script,
    stridefuzz,
    write_case,
    write_program,
)

FIXES = ROOT / "tests" / "extensions"
ROLL = """
    input x: float32[2, 2, 2, 2] channels_last
    y = aten.roll.default(x, [1], [0])
    output y
    found roll-stride in fake
"""
RULES = "from torch._decomp import decomposition_table as rules\naten = torch.ops.aten\n"
DIFF = """\
diff --git a/torch/_refs/__init__.py b/torch/_refs/__init__.py
--- a/torch/_refs/__init__.py
+++ b/torch/_refs/__init__.py
@@ -4286,5 +4286,5 @@ def _reshape_view_helper(a, *shape):
     return a

 def roll(a, shifts, dims=()):
-    old = 1
+    new = 1
     return a
diff --git a/aten/src/ATen/native/TensorShape.cpp b/aten/src/ATen/native/TensorShape.cpp
--- a/aten/src/ATen/native/TensorShape.cpp
+++ b/aten/src/ATen/native/TensorShape.cpp
@@ -10 +10 @@ Tensor flip_cpu_kernel(const Tensor& self) {
-  old();
+  now();
diff --git a/test/test_ops.py b/test/test_ops.py
--- a/test/test_ops.py
+++ b/test/test_ops.py
@@ -1 +1 @@ def test_it():
-    aten.sin
+    aten.cos
"""


def verify(tmp_path, patch, *options):
    finding = write_program(tmp_path / "roll.sfz", ROLL)
    x = torch.empty(2, 2, 2, 2, memory_format=torch.channels_last)
    if FakeTensorMode().from_tensor(x).roll(1, 0).stride() == x.roll(1, 0).stride():
        pytest.skip("this PyTorch has fixed roll-stride")
    out = tmp_path / "out"
    done = stridefuzz(
        "verify", finding, "--patch", patch, "--device", "cpu", "--out", out, *options
    )
    return done, json.loads((out / "summary.json").read_text())


def counterexample(tmp_path, patch):
    done, summary = verify(tmp_path, patch, "--time", "5m")
    assert done.returncode == 1 and "Rejected" in done.stdout
    (finding,) = summary["findings"]
    assert finding["kind"] == "stride" and finding["ops"] == 1
    return finding, stridefuzz("replay", tmp_path / "out" / finding["program"]).stdout


def test_a_fix_that_breaks_calls_which_were_right_is_rejected(tmp_path):
    _, on_base = counterexample(tmp_path, FIXES / "roll_too_wide.py")
    assert on_base.startswith("skipped") and 'found with import="roll_too_wide"' in on_base


def test_a_fix_for_only_one_rank_is_rejected(tmp_path):
    patch = tmp_path / "narrow.py"
    patch.write_text((FIXES / "roll_right.py").read_text().replace("not a.dim()", "a.dim() != 4"))
    finding, on_base = counterexample(tmp_path, patch)
    assert len(finding["inputs"][0]["sizes"]) == 5 and on_base.startswith("still fails")


def test_a_whole_fix_is_accepted_with_a_test_that_needs_it(tmp_path):
    # Now and then a timed run rightly finds that a fake reshape's stride on a dimension of size 1
    # misleads the fix. No rule for roll can help that.
    for seed in range(3):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        done, summary = verify(tmp_path, FIXES / "roll_right.py", "--time", "12s", "--seed", seed)
        if [x["id"] for x in summary["findings"]] != ["roll-stride-size1"]:
            break
    assert done.returncode == 0 and summary["programs"] > 10, done.stdout
    test = tmp_path / "out" / "test_regression.py"
    assert test.read_text() in done.stdout and "x.roll(1, 0)" in done.stdout
    assert "FAILED (failures=1)" in run_script(test).stderr
    test.write_text((FIXES / "roll_right.py").read_text() + test.read_text())
    assert run_script(test).returncode == 0


def test_a_gate_reports_a_new_bug_beside_an_old_one_in_the_same_operator(tmp_path):
    wrong_if = "(x.sinh() / x.cosh()) * (2 if {} else 1)"
    old = write_case(tmp_path / "old.py", RULES + rule(wrong_if.format("x.dim() == 2")))
    new = write_case(tmp_path / "new.py", RULES + rule(wrong_if.format("x.dim() in (2, 4)")))
    common = ("--import", old, "--pipeline", "decomp", "--ops", "tanh.default", "--calls", 1)
    common += ("--programs", 30, "--forward-only")
    same = campaign(tmp_path / "same", *common, "--patch", write_case(tmp_path / "none.py", ""))
    assert not same["findings"] and "tanh-value" in kinds_in(same, "in_base")
    worse = campaign(tmp_path / "worse", *common, "--patch", new)
    assert ids_in(worse) == ["tanh-value"]
    assert len(worse["findings"][0]["inputs"][0]["sizes"]) == 4


def test_a_diff_says_which_operators_to_aim_at(tmp_path):
    (tmp_path / "a change.diff").write_bytes(DIFF.replace("\n", "\r\n").encode())
    options = ("--changed", tmp_path / "a change.diff", "--pipeline", "relayout", "--jobs", 1)
    done = stridefuzz("run", *options, "--programs", 8, "--keep-programs", "--out", tmp_path / "o")
    (line,) = (x for x in done.stderr.splitlines() if x.startswith("Aiming at"))
    assert line.endswith(": flip, roll")
    programs = [path.read_text() for path in (tmp_path / "o" / "programs").iterdir()]
    assert sum("aten.roll" in text or "aten.flip" in text for text in programs) >= 6


def test_what_is_no_fix_or_no_diff_is_refused(tmp_path):
    finding = write_program(tmp_path / "roll.sfz", ROLL)
    done = stridefuzz("verify", finding, "--out", tmp_path / "out")
    assert done.returncode == 2 and "needs a fix" in done.stderr
    done = stridefuzz("run", "--changed", finding, "--out", tmp_path / "out")
    assert done.returncode == 2 and "no unified diff" in done.stderr
