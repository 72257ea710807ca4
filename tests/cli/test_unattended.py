"""Kills, signals, full disks and deadlines."""

import json
import random
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import (
    BINARY,
    campaign,
    descendants,
    native,
    rule,
    stridefuzz,
    wait_until,
    with_status,
)

FAULTS = "escaped-factory,dropped-mutation,ignored-offset,missing-guard,kernel-assumes-contiguous"


def start(out, *args, **options):
    command = [BINARY, "run", "--device", "cpu", "--time", "1h", "--out", out, *map(str, args)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def announced(log):
    return set(re.findall(r"^found (\S+):", log, re.MULTILINE))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_no_kill_loses_a_finding_that_was_printed(tmp_path):
    moments = random.Random(1)
    printed = set()
    for seed in range(6):
        with start(tmp_path, "--fault", FAULTS, "--seed", seed, "--jobs", 1) as run:
            log = run.stderr.readline() + (run.stderr.readline() if seed == 0 else "")
            time.sleep(moments.uniform(0, 1))
            run.kill()
            printed |= announced(log + run.stderr.read())
        assert stridefuzz("report", tmp_path).returncode == 0
    # No run has told its news, so it is still news.
    summary = native(tmp_path, FAULTS)
    assert with_status(summary, "new") >= printed != set()
    assert all((tmp_path / finding["repro"]).exists() for finding in summary["findings"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.usefixtures("cold_start")
def test_a_signal_leaves_no_process_even_if_a_worker_hangs(tmp_path, patched_python, number):
    flag = tmp_path / "hanging"
    hang = rule(f"(open({str(flag)!r}, 'w').close(), os.system('sleep 600'))")
    options = ("--pipeline", "decomp", "--ops", "tanh", "--jobs", 1, "--timeout", "10m")
    with start(tmp_path, *options, "--python", patched_python(hang)) as run:
        wait_until(flag.exists)
        workers = descendants(run.pid)
        run.send_signal(number)
        run.wait(timeout=5)
    assert len(workers) >= 3
    wait_until(lambda: not any(map(is_running, workers)), seconds=5)


def test_an_interrupt_leaves_a_summary_and_a_second_campaign_is_refused(tmp_path):
    with start(tmp_path, "--pipeline", "native", "--ops", "neg", "--keep-programs") as run:
        wait_until((tmp_path / "programs" / "000005.sfz").exists)
        second = stridefuzz("run", "--out", tmp_path)
        meanwhile = stridefuzz("report", tmp_path)
        run.send_signal(signal.SIGINT)
        assert run.wait(timeout=5) == 0
    assert (second.returncode, meanwhile.returncode) == (2, 0)
    assert "another stridefuzz is using it" in second.stderr
    assert json.loads((tmp_path / "summary.json").read_text())["programs"] >= 5


def test_the_deadline_cuts_a_check_short(tmp_path, patched_python):
    slow = patched_python(
        "calls = iter(range(10**9))\n" + rule("time.sleep(999 * (next(calls) > 9)) or x.tanh()")
    )
    options = ("--pipeline", "decomp", "--ops", "tanh", "--timeout", "1h", "--time", "10s")
    assert campaign(tmp_path, *options, "--python", slow)["valid"] > 0


def test_a_full_disk_ends_the_run_and_loses_nothing(tmp_path):
    before = with_status(native(tmp_path, "escaped-factory"), "new")
    room = (tmp_path / "campaign.db").stat().st_size + 8192
    with start(
        tmp_path,
        *("--fault", FAULTS),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    ) as run:
        log = run.stderr.read()
    assert run.returncode == 3
    assert "campaign.db" in log.splitlines()[-1]
    kept = {finding["id"] for finding in native(tmp_path, FAULTS)["findings"]}
    assert kept >= before | announced(log)


def test_a_worker_that_is_killed_from_outside_gives_no_finding(tmp_path, patched_python):
    flag = str(tmp_path / "killed")
    once = f"os.path.exists({flag!r}) or (os.mkdir({flag!r}), os.kill(os.getpid(), 9))"
    python = patched_python(rule(f"({once}) and x.tanh()"))
    options = ("--pipeline", "decomp", "--ops", "tanh", "--programs", 10, "--python", python)
    summary = campaign(tmp_path, *options)
    assert Path(flag).exists()
    assert summary["programs"] == 10
    assert [x for x in summary["findings"] if x["kind"] == "crash"] == []


@pytest.mark.usefixtures("cold_start")
def test_jobs_are_spread_over_the_gpus_and_clear_up_their_files(
    tmp_path, patched_python, monkeypatch
):
    (tmp_path / "seen").mkdir()
    (tmp_path / "tmp").mkdir()
    python = patched_python(f"""
        import tempfile
        tempfile.mkstemp(prefix="litter")
        os.mkdir({str(tmp_path / "seen")!r} + "/" + os.environ["CUDA_VISIBLE_DEVICES"])
    """)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-a,GPU-b")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    options = ("--pipeline", "decomp", "--ops", "neg", "--programs", 4, "--jobs", 2, "--seed", 1)
    assert stridefuzz("run", *options, "--python", python, "--out", tmp_path).returncode == 0
    assert {path.name for path in (tmp_path / "seen").iterdir()} == {"GPU-a", "GPU-b"}
    assert list((tmp_path / "tmp").rglob("litter*")) == []


def test_a_slow_probe_of_the_vector_instructions_does_not_end_the_run(tmp_path, patched_python):
    python = patched_python(
        """
        import functools, time
        from torch._inductor import cpu_vec_isa

        usual, wait = cpu_vec_isa.pick_vec_isa, functools.cache(time.sleep)
        cpu_vec_isa.pick_vec_isa = lambda: wait(11) or usual()
        """
    )
    options = ("--pipeline", "inductor", "--shapes", "static", "--ops", "tanh", "--programs", 3)
    summary = campaign(tmp_path, *options, "--timeout", "10s", "--python", python)
    assert summary["pipelines"]["inductor"]["compared"] > 0
