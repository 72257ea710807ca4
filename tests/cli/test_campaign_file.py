"""--config, and the example for cron."""

import json
import shutil
import subprocess

import pytest

from conftest import BINARY, ROOT, stridefuzz

EXAMPLES = ROOT / "examples" / "nightly"
QUICK = "fault = escaped-factory\nops = new_zeros\nprograms = 50\ndevice = cpu\njobs = 1\n"


def test_a_file_as_windows_saves_it_and_the_command_line_wins(tmp_path):
    file = tmp_path / "dossier d'été" / "night.conf"
    file.parent.mkdir()
    text = (
        '\ufeff# Each night.\n\nout = "la nuit #2" # Quoted.\nseed=7  # Lucky.\nforward-only = no\n'
        + QUICK
    )
    file.write_bytes(text.replace("\n", "\r\n").encode())
    assert stridefuzz("run", "--config", file, "--programs", 40).returncode == 1
    summary = json.loads((file.parent / "la nuit #2" / "summary.json").read_text())
    assert (summary["seed"], summary["programs"]) == (7, 40)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("out = x\ntiem = 5m\n", "night.conf:2: unknown option 'tiem'"),
        ("out x\n", "night.conf:1: "),
        ("version = 2\n", "format version 2"),
        ("out =\n", "night.conf:1: out has no value"),
        ("unguided = perhaps\n", "takes true or false"),
        ("out = x\nout = y\n", "more than once"),
        ("out = x\ntime = soon\n", "not 'soon'"),
        ("#" * 2**21, "too large"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_file_is_refused(tmp_path, text, message):
    (tmp_path / "night.conf").write_text(text)
    done = stridefuzz("run", "--config", tmp_path / "night.conf")
    assert done.returncode == 2
    assert message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["night.conf"]


def set_up(folder):
    shutil.copytree(EXAMPLES, folder)
    with (folder / "campaign.conf").open("a") as file:
        file.write(QUICK + "seed = 1\nforward-only = yes\n")


def test_cron_gets_mail_only_when_there_is_news(tmp_path):
    set_up(tmp_path / "fuzz")
    (tmp_path / "fuzz" / ".venv" / "bin").mkdir(parents=True)
    (tmp_path / "fuzz" / ".venv" / "bin" / "stridefuzz").symlink_to(BINARY)
    command = (EXAMPLES / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    as_cron = {"cwd": tmp_path, "env": {"HOME": tmp_path, "PATH": "/usr/bin:/bin"}}
    mails = [subprocess.check_output(command, shell=True, text=True, **as_cron) for _ in range(2)]
    assert "Report: " in mails[0]
    assert mails[1] == ""
