"""What differs between releases of PyTorch, and what may go in the next."""

import json
import subprocess

import pytest

from conftest import PYTHON, ROOT, campaign, ids_in, run_script, stridefuzz, write_case

DOCTOR = ("doctor", "--device", "cpu", "--pipeline", "passes", "--shapes", "static")


@pytest.mark.usefixtures("cold_start")
def test_no_ability_is_lost_in_the_newest_release():
    assert "Abilities lost          none" in stridefuzz(*DOCTOR).stdout


def test_each_lost_ability_is_named(tmp_path):
    removed = write_case(
        tmp_path / "removed.py",
        """
        from torch.fx.experimental.symbolic_shapes import ShapeEnv
        del ShapeEnv.evaluate_guards_for_args
        del torch._C._AutoDispatchBelowAutograd
        """,
    )
    options = ("--pipeline", "decomp", "--ops", "aten.neg.default", "--programs", 1, "--calls", 1)
    lost = campaign(tmp_path / "out", *options, "--import", removed)["lost_abilities"]
    assert [ability.split()[0] for ability in lost] == ["check", "import"]


@pytest.mark.usefixtures("cold_start")
def test_the_fake_tensors_in_cpp_are_fuzzed(tmp_path, monkeypatch):
    monkeypatch.setenv("CPP_FAKETENSOR", "1")
    options = ("--pipeline", "fake", "--shapes", "static", "--ops", "aten.roll.default")
    summary = campaign(tmp_path, *options, "--programs", 100, "--max-findings", 1)
    assert ids_in(summary) == ["roll-stride"]
    repro = tmp_path / summary["findings"][0]["repro"]
    assert "use_cpp_fake_tensor = True" in repro.read_text()
    monkeypatch.delenv("CPP_FAKETENSOR")
    assert run_script(repro).stderr.endswith("MISMATCH\n")


def test_the_stored_facts_of_operators_are_those_that_the_worker_works_out():
    script = [PYTHON, "-m", "stridefuzz._worker.operators.operator_facts"]
    fresh = json.loads(subprocess.check_output(script, cwd=ROOT / "python"))
    stored = json.loads((ROOT / "program" / "operators.json").read_text())
    from_tags = {"pointwise", "view", "random_factory"}  # A later release may tag more.
    common = fresh.keys() & stored.keys()
    assert len(common) > 1500
    for op in common:
        traits = [set(x[op].get("traits", [])) - from_tags for x in (fresh, stored)]
        assert traits[0] == traits[1], op
