"""A campaign on a real Slurm of one node, whose namespaces hold nothing but loopback."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest

from conftest import BINARY, ROOT, descendants, stridefuzz, wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=10000
PartitionName=all Nodes=ALL Default=YES State=UP
"""
DAEMONS = """
ip link set lo up && hostname localhost
ip address add 127.0.0.2/8 dev lo  # With 127.0.0.1 alone, glibc resolves no IPv4 address for Slurm.
mkdir spool && head -c 128 /dev/urandom >key && chmod 600 key
munged --force --key-file="$PWD/key" --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" \
  --log-file="$PWD/munge.log" --seed-file="$PWD/seed"
slurmd -D &
exec slurmctld -D
"""


@pytest.fixture
def on_cluster():
    """Runs a command on the cluster's node, and returns what it prints."""
    if os.geteuid() != 0:
        pytest.skip("slurmd needs root")
    namespaces = ["--net", "--uts"]
    with tempfile.TemporaryDirectory() as home:  # A socket's path must be short.
        Path(home, "slurm.conf").write_text(CONFIGURATION.format(home=home))
        env = {"SLURM_CONF": f"{home}/slurm.conf", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        alone = ["unshare", *namespaces, "--pid", "--kill-child", "--mount-proc"]
        with subprocess.Popen([*alone, "sh", "-ec", DAEMONS], cwd=home, env=env) as node:

            def run(*command):
                inside = ["nsenter", f"--target={node.pid}", *namespaces, *map(str, command)]
                return subprocess.check_output(inside, env=env, text=True, timeout=120)

            run.pid = node.pid
            try:
                wait_until(Path(home, "slurmctld.pid").exists, seconds=30)
                wait_until(lambda: run("sinfo", "-h", "-o", "%t") == "idle\n", seconds=60)
                yield run
            finally:
                node.kill()


def test_four_shards_with_one_killed_and_requeued_give_one_report(tmp_path, on_cluster):
    home = tmp_path / "100% d'été"
    shutil.copytree(ROOT / "examples" / "nightly", home)
    out = home / "nightly"
    quick = ("--fault", "escaped-factory,dropped-mutation", "--ops", "neg_,new_zeros")
    options = ("--config", home / "cluster.conf", *quick, "--time", "6s", "--seed", 5)
    said = on_cluster(BINARY, "submit", *options, "--device", "cpu")
    array, merge = (line.split()[-1] for line in said.splitlines()[:2])
    on_cluster("scontrol", "hold", merge)  # Or it could start between the kill and the requeueing.

    log = out / "slurm" / "shard-2.log"
    wait_until(lambda: log.exists() and "found " in log.read_text())
    for pid in descendants(on_cluster.pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
            if words[0] == str(BINARY) and words[-3:] == ["--shard", "2", ""]:
                os.kill(pid, 9)
    wait_until(lambda: on_cluster("squeue", "-h", "-j", array) == "")
    on_cluster("scontrol", "requeue", f"{array}_2")
    on_cluster("scontrol", "release", merge)
    wait_until(lambda: on_cluster("squeue", "-h") == "")

    shards = [json.loads(path.read_text()) for path in out.glob("shards/*/summary.json")]
    assert len({shard["seed"] for shard in shards}) == 4
    assert len({shard["programs_digest"] for shard in shards}) == 4
    merged = json.loads((out / "summary.json").read_text())
    ids = [finding["id"] for finding in merged["findings"]]
    assert sorted(ids) == sorted({x["id"] for shard in shards for x in shard["findings"]})
    assert {finding["status"] for finding in merged["findings"]} == {"new"}
    with sqlite3.connect(out / "campaign.db") as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (5,)
    assert all(id in (out / "report.html").read_text() for id in ids)


def test_the_merge_gets_only_the_options_that_concern_it(tmp_path, monkeypatch):
    (tmp_path / "sbatch").write_text('#!/bin/sh\necho "$@" >> "$0.log"\necho 7\n')
    (tmp_path / "sinfo").write_text("#!/bin/sh\necho 64000\n")
    for name in ("sbatch", "sinfo"):
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    given = ["--array=0-1%1", "--gpus", "1", "--dependency=afterok:5", "-A", "lab", "--qos=low"]
    options = [*(f"--sbatch={x}" for x in given), "--sbatch-merge=--mem-per-cpu=1G"]
    options += ["--pipeline", "native", "--out", tmp_path / "out"]
    assert stridefuzz("submit", "--shards", 2, *options).returncode == 0
    shards, merge = (set(x.split()) for x in (tmp_path / "sbatch.log").read_text().splitlines())
    assert {*given, "--mem=9216M"} <= shards
    assert merge & set(given) == {"-A", "lab", "--qos=low"}
    assert [x for x in merge if x.startswith("--mem")] == ["--mem-per-cpu=1G"]


def test_without_slurm_submit_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = stridefuzz("submit", "--shards", 2, "--out", tmp_path)
    assert done.returncode == 3
    assert "cannot run sbatch" in done.stderr


def test_submit_refuses_what_would_fail_in_the_queue(tmp_path):
    options = ("--pipeline", "backend:absent", "--out", tmp_path / "out")
    done = stridefuzz("submit", "--shards", 2, *options)
    assert (done.returncode, "absent" in done.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []
