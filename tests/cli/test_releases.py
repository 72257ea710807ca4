"""What differs between releases of PyTorch, and what may go in the next."""

import pytest

from conftest import campaign, ids_in, run_script, stridefuzz, write_case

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
