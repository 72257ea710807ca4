"""Exit code 4, where something that was asked for was not compared."""

import json
import signal
import subprocess

import pytest

from conftest import (
    BINARY,
    SILENT,
    campaign,
    native,
    reasons_in,
    stridefuzz,
    summary_of,
    wait_until,
    write_case,
    write_program,
)

ONE_INPUT = "\ndef make_inputs():\n    return [(torch.ones(2),)]\n"
WRONG_IF_COMPILED = "def program(x):\n    return x + torch.compiler.is_compiling()\n" + ONE_INPUT


def test_a_case_that_every_pipeline_refuses(tmp_path):
    source = "def program(x):\n    return x if x else None\n" + ONE_INPUT.replace("2", "1")
    case = write_case(tmp_path / "case.py", source)
    done = stridefuzz("check", case, "--pipeline", "fake,export", "--out", tmp_path)
    assert done.returncode == 4
    assert "not compared: refused" in done.stdout and "DataDependent" in done.stdout
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["valid"] == 0
    assert {(x["pipeline"], x["reason"], x["example"]) for x in summary["not_compared"]} == {
        (pipeline, "refused", str(case)) for pipeline in ("fake", "export")
    }


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ("def program(x):\n    return torch.empty_like(x)\n", "unrepeatable"),
        (
            "def program(x):\n    return torch.compiler.disable(lambda: x + 1)()\n",
            "nothing_compiled",
        ),
    ],
)
def test_a_case_of_which_nothing_is_judged(tmp_path, program, reason):
    case = write_case(tmp_path / "case.py", program + ONE_INPUT)
    summary = summary_of("check", tmp_path, case, "--pipeline", "aot_eager", inconclusive=True)
    assert reason in reasons_in(summary)


def test_a_difference_that_no_repro_confirms(tmp_path):
    source = WRONG_IF_COMPILED.replace("()\n", "() * IS_WARM\n", 1)
    case = write_case(tmp_path / "warm.py", "import sys\nIS_WARM = 'worker' in sys.argv\n" + source)
    summary = summary_of("check", tmp_path, case, "--pipeline", "aot_eager", inconclusive=True)
    assert (summary["findings"], summary["cases"][0]["has_unconfirmed"]) == ([], True)


@pytest.mark.parametrize("variable", ["TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE"])
@pytest.mark.usefixtures("cold_start")
def test_the_environment_does_not_switch_the_compiler_off(tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, "1")
    case = write_case(tmp_path / "case.py", WRONG_IF_COMPILED)
    assert stridefuzz("check", case, "--pipeline", "aot_eager", "--out", tmp_path).returncode == 1


def test_check_that_is_stopped(tmp_path):
    flag = tmp_path / "started"
    source = f"import time\ndef program(x):\n    open({str(flag)!r}, 'w')\n    time.sleep(600)\n"
    case = write_case(tmp_path / "slow.py", source + ONE_INPUT)
    command = [BINARY, "check", SILENT / "healthy.py", case, "--pipeline=fake", f"--out={tmp_path}"]
    with subprocess.Popen(command) as check:
        wait_until(flag.exists)
        check.send_signal(signal.SIGTERM)
        assert check.wait(timeout=10) == 4


def test_sweep_that_is_stopped(tmp_path):
    with subprocess.Popen([BINARY, "sweep", "--jobs=1", "--out", tmp_path]) as sweep:
        wait_until((tmp_path / "summary.json").exists)
        sweep.send_signal(signal.SIGTERM)
        code = sweep.wait(timeout=10)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["inconclusive"] == ["it was stopped before it had finished"]
    assert code == (1 if summary["findings"] else 4)


def test_replay_that_skips_everything(tmp_path):
    write_program(tmp_path / "p.sfz", "input x: int64[4]\ny = aten.nonzero.default(x)\noutput y")
    done = stridefuzz("replay", tmp_path, "--pipeline", "fake", "--shapes", "static")
    assert (done.returncode, done.stdout.split()[0]) == (4, "skipped")


def test_replay_of_a_named_file_needs_one_pipeline_that_compares_it(tmp_path):
    source = "input x: int64[4]\ny = aten.{}.default(x)\noutput y\n"
    sound = write_program(tmp_path / "sound.sfz", source.format("neg"))
    refused = write_program(tmp_path / "refused.sfz", source.format("nonzero"))
    expectation = "expect neg-value-inductor in inductor"
    elsewhere = write_program(tmp_path / "elsewhere.sfz", source.format("neg") + expectation)
    options = ("--pipeline", "fake", "--shapes", "static")
    assert stridefuzz("replay", sound, refused, *options).returncode == 4
    assert stridefuzz("replay", sound, elsewhere, *options).returncode == 0


def test_an_operator_that_gets_no_call(tmp_path):
    options = ("--pipeline", "native", "--ops", "neg,abs,cos", "--calls", 1, "--programs", 1)
    summary = campaign(tmp_path, *options, inconclusive=True)
    assert len(summary["inconclusive"]) >= 2
    assert all(why.startswith("no call of ") for why in summary["inconclusive"])


def test_a_named_pipeline_that_cannot_run(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    options = ("--pipeline", "decomp,inductor", "--ops", "neg", "--calls", 1, "--programs", 4)
    summary = campaign(tmp_path, *options, inconclusive=True)
    assert summary["inconclusive"] == ["inductor compared nothing"]
    assert "lacking" in reasons_in(summary)


def test_a_merge_of_shards_that_did_not_run_tonight(tmp_path):
    native(tmp_path / "shard")
    assert summary_of("merge", tmp_path / "all", tmp_path / "shard")["programs"] == 100
    second = summary_of("merge", tmp_path / "all", tmp_path / "shard", inconclusive=True)
    assert second["programs"] == 0


def test_one_bad_file_does_not_stop_the_others(tmp_path):
    bad = write_case(tmp_path / "bad.py", "def program(x:")
    wrong = [write_case(tmp_path / name / "case.py", WRONG_IF_COMPILED) for name in "ab"]
    files = (bad, tmp_path / "absent.py", *wrong)
    done = stridefuzz("check", *files, "--pipeline", "aot_eager", "--out", tmp_path / "out")
    assert done.returncode == 2
    assert "SyntaxError" in done.stderr and "absent.py" in done.stderr
    first, second = json.loads((tmp_path / "out" / "summary.json").read_text())["cases"]
    assert [] != first["findings"] != second["findings"] != []
