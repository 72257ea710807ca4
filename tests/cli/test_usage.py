import subprocess

import pytest

from conftest import PYTHON, stridefuzz


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        ("--frobnicate", 2, "--frobnicate"),
        ("--pipeline fake,jit", 2, "unknown pipeline 'jit'"),
        ("--pipeline eager", 2, "unknown pipeline 'eager'"),
        ('--pipeline backend:a"b', 2, "unknown pipeline"),
        ("--pipeline backend:absent --jobs 1", 2, "unknown backend 'absent'"),
        ("--ops roll,rol", 2, "unknown operator 'rol'"),
        ("--ops ,", 2, "--ops takes"),
        ("--time soon", 2, "--time takes"),
        ("--time=-3s", 2, "--time takes"),
        ("--programs=-1", 2, "--programs takes"),
        ("--jobs 0", 2, "--jobs takes"),
        ("--device tpu", 2, "--device takes cpu, cuda or cuda-mock"),
        ("stray", 2, "unexpected argument 'stray'"),
        ("--python /no/such/python", 3, "cannot run /no/such/python"),
        ("--python no-such-python", 3, "cannot run no-such-python"),
        ("--python /bin/true", 3, "/bin/true cannot run a worker"),
    ],
)
def test_a_wrong_option_gets_one_line(tmp_path, args, code, words):
    done = stridefuzz("run", "--out", tmp_path, *args.split())
    assert done.returncode == code
    assert words in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "summary.json").exists()


def test_an_interpreter_without_pytorch_is_named(tmp_path):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec "{PYTHON}" -S "$@"\n')
    bare.chmod(0o755)
    done = stridefuzz("run", "--python", bare, "--out", tmp_path)
    assert done.returncode == 3
    assert done.stderr.endswith("No module named 'torch'\n")


def test_out_must_be_a_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    assert stridefuzz("run", "--out", tmp_path / "file").returncode == 2
    assert (tmp_path / "file").read_text() == "mine"
    assert stridefuzz("run").stderr == "stridefuzz: run needs --out DIR\n"


def test_cuda_is_refused_where_there_is_none(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = stridefuzz("run", "--device", "cuda", "--jobs", 1, "--out", tmp_path)
    assert done.returncode == 3
    assert "sees no CUDA device" in done.stderr


LIST_OPERATORS = """
import torch
for name in torch._C._dispatch_get_all_op_names():
    packet, _, overload = name.replace("aten::", "").partition(".")
    op = getattr(getattr(torch.ops.aten, packet, None), overload or "default", None)
    if name.startswith("aten::") and op is not None:
        takes_tensor = any("Tensor" in str(arg.type) for arg in op._schema.arguments)
        print(op, torch.Tag.core in op.tags and takes_tensor)
"""


def test_ops_lists_operators_that_pytorch_has_and_all_of_core_aten():
    names = stridefuzz("ops").stdout.split()
    assert len(names) == len(set(names)) >= 300
    lines = subprocess.check_output([PYTHON, "-c", LIST_OPERATORS], text=True).splitlines()
    is_core = dict(line.split() for line in lines)
    assert set(names) <= set(is_core)
    core = {name for name, flag in is_core.items() if flag == "True"}
    assert len(core) > 150
    assert core - set(names) == set()


@pytest.mark.parametrize("command", [[], ["run"], ["check"], ["sweep"], ["replay"], ["ops"]])
def test_help(command):
    done = stridefuzz(*command, "--help")
    assert done.returncode == 0
    assert done.stdout.startswith("Usage: stridefuzz")
