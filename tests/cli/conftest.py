import compileall
import json
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from pathlib import Path

import pytest

import warm_python

ROOT = Path(__file__).resolve().parents[2]
BINARY = ROOT / "build" / "stridefuzz"
PYTHON = (ROOT / "build" / "interpreter").read_text().strip()
PLANTED = ROOT / "tests" / "planted"
SILENT = ROOT / "tests" / "cli" / "silent"

QUICK = ("--pipeline", "native", "--ops", "neg,neg_,new_zeros", "--programs", 100)

# Fake tensors take tanh's result for contiguous, while eager's follows the input.
WRONG_FAKE_TANH = """
    from torch._subclasses.fake_impls import op_implementations_dict
    def contiguous_tanh(mode, op, x):
        with mode:
            return x.new_empty(x.shape, dtype=torch.result_type(x, 1.0))
    op_implementations_dict[aten.tanh.default] = contiguous_tanh
"""


def stridefuzz(*args, **options):
    command = [BINARY, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def summary_of(command, out, *args, inconclusive=False):
    done = stridefuzz(command, "--out", out, *args)
    assert done.returncode in (0, 1, 4), done.stderr
    summary = json.loads((out / "summary.json").read_text())
    has_news = with_status(summary, "new", "regressed")
    assert done.returncode == (1 if has_news else 4 if inconclusive else 0), done.stdout
    assert has_news or bool(summary["inconclusive"]) == inconclusive
    return summary


def with_status(summary, *statuses):
    return {x["id"] for x in summary["findings"] + summary["fixed"] if x["status"] in statuses}


def ids_in(summary):
    return sorted(finding["id"] for finding in summary["findings"])


def reasons_in(summary):
    return {entry["reason"] for entry in summary["not_compared"]}


def kinds_by_case(summary):
    """For each case file's stem, the kinds of its findings."""
    kinds = {finding["id"]: finding["kind"] for finding in summary["findings"]}
    found = {}
    for case in summary["cases"]:
        found.setdefault(Path(case["file"]).stem, set()).update(map(kinds.get, case["findings"]))
    return found


def kinds_in(summary, reason):
    return {x["kind"] for x in summary["not_compared"] if x["reason"] == reason}


def campaign(out, *args, **expected):
    """Runs one job on the CPU, and returns summary.json."""
    jobs = [] if "--jobs" in args else ["--jobs", 1]
    device = [] if "--device" in args else ["--device", "cpu"]
    return summary_of("run", out, "--seed", 1, *jobs, *device, *args, **expected)


def native(out, fault=None, *args):
    """A campaign of a second or two, which finds the fault if there is one."""
    faults = ("--fault", fault) if fault else ()
    return campaign(out, *QUICK, *faults, *args)


def rule(body, op="tanh", parameters="x"):
    """A patch that replaces an operator's decomposition."""
    return f"rules[aten.{op}.default] = lambda {parameters}: {body}\n"


def write_case(path, source):
    path.parent.mkdir(exist_ok=True)
    path.write_text("import torch\n" + textwrap.dedent(source))
    return path


def write_program(path, statements):
    path.write_text("stridefuzz program 1\n" + textwrap.dedent(statements))
    return path


def run_script(path, python=None):
    python = python or os.environ.get("STRIDEFUZZ_PYTHON", PYTHON)
    return subprocess.run([python, path], capture_output=True, text=True, timeout=300)


def descendants(pid):
    children = [
        int(child)
        for listing in Path(f"/proc/{pid}/task").glob("*/children")
        for child in listing.read_text().split()
    ]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def patch_python(folder, patch):
    """Makes an interpreter whose real PyTorch has been changed by a few lines of Python."""
    folder.mkdir()
    preamble = (
        "import gc, os, signal, time\ngc.disable()\nimport torch\n"
        "from torch._decomp import decomposition_table as rules\naten = torch.ops.aten\n"
    )
    (folder / "sitecustomize.py").write_text(preamble + textwrap.dedent(patch))
    return warm_python.write_stand_in(folder / "python", PYTHON, patch=folder)


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="import PyTorch anew for each command")


def pytest_configure(config):
    """Makes warm_python.py the default interpreter, also for xdist's processes."""
    if config.getoption("cold", False) or hasattr(config, "workerinput"):
        return
    # With PYTHONDONTWRITEBYTECODE, each worker would compile its own source.
    compileall.compile_dir(ROOT / "python", quiet=2)
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(f"{folder.name}/socket")
    listener.listen()
    threading.Thread(target=warm_python.keep_templates, args=[listener], daemon=True).start()
    stand_in = warm_python.write_stand_in(Path(folder.name, "python"), PYTHON)
    os.environ.update(
        {warm_python.ADDRESS: listener.getsockname(), "STRIDEFUZZ_PYTHON": str(stand_in)}
    )


@pytest.fixture
def cold_start(monkeypatch):
    """Each interpreter starts as a user's does, and imports PyTorch itself."""
    for name in (warm_python.ADDRESS, "STRIDEFUZZ_PYTHON"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def tests_python(tmp_path_factory):
    """It has the build's PyTorch, and timm, transformers, torchvision and ONNX besides."""
    return warm_python.write_stand_in(tmp_path_factory.mktemp("tests") / "python", sys.executable)


@pytest.fixture(scope="session", autouse=True)
def own_state_folder(tmp_path_factory):
    """stridefuzz notes there which scripts it has written."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def patched_python(tmp_path):
    return lambda patch, name="patched python": patch_python(tmp_path / name, patch)
