"""`watch` on scripts, with bugs that the scripts plant themselves."""

import json
import signal
import subprocess
import sys
import textwrap

import pytest

from conftest import (
    BINARY,
    PYTHON,
    ROOT,
    reasons_in,
    run_script,
    stridefuzz,
    wait_until,
    write_case,
)

MODEL = """
    import sys
    from torch import nn

    def wrong(graph, inputs):
        for node in graph.graph.nodes:
            if node.target is torch.tanh:
                node.target = torch.sigmoid
        graph.recompile()
        return graph.forward

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.2))

        def forward(self, x, scale=1.0):
            return torch.tanh(self.body(x)) * scale

    torch.manual_seed(0)
    model = nn.Sequential(Net())
"""
TANH_LINE = 19
TRAINING = """
    optimizer = torch.optim.AdamW(model.parameters())
    compiled = torch.compile(model, backend=wrong if sys.argv[1] == "wrong" else sys.argv[1])
    for step in range(6):
        optimizer.zero_grad()
        loss = compiled(torch.randn(3 + step % 2, 4)).square().sum()
        loss.backward()
        optimizer.step()
    print(loss.item(), torch.rand(1), model[0].body[0].bias)
"""


def script_of(tmp_path, rest, name="my train.py"):
    return write_case(tmp_path / name, textwrap.dedent(MODEL) + textwrap.dedent(rest))


def watch(tmp_path, *command, options=()):
    done = stridefuzz("watch", "--out", tmp_path / "out", *options, "--", *command, cwd=tmp_path)
    return done, json.loads((tmp_path / "out" / "summary.json").read_text())


def test_a_training_script_runs_as_it_would_and_its_backend_is_blamed_by_line(tmp_path):
    script = script_of(tmp_path, TRAINING)
    done, summary = watch(tmp_path, PYTHON, script, "wrong")
    plain = subprocess.run([PYTHON, script, "wrong"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, plain.stdout)
    (finding,) = summary["findings"]
    assert (finding["op"], finding["kind"]) == ("aten.tanh.default", "value")
    assert finding["source"] == {"file": str(script), "line": TANH_LINE, "module": "0"}
    for text in (done.stderr, (tmp_path / "out" / "report.md").read_text().replace("\\", "")):
        assert f"my train.py:{TANH_LINE}, in module 0" in text
    assert run_script(tmp_path / "out" / finding["repro"]).stderr.endswith("MISMATCH\n")


def test_each_process_of_torchrun_is_compared_in_full(tmp_path):
    distributed = """
        torch.distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
    """
    rest = textwrap.dedent(distributed) + textwrap.dedent(TRAINING).replace(
        "model[0]", "model.module[0]"
    )
    torchrun = (
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    )
    done, summary = watch(tmp_path, PYTHON, *torchrun, script_of(tmp_path, rest), "aot_eager")
    assert done.returncode == 0, done.stderr
    assert not list((tmp_path / "out").rglob("subject.pt"))
    assert [(x["pipeline"], x["status"], x["not_compared"]) for x in summary["cases"]] == [
        ("aot_eager (dynamic)", "compared", [])
    ] * 2


def test_a_graph_that_comes_late_is_checked_although_the_command_fails(tmp_path):
    rest = """
        settings = {"squashes": False}

        @torch.compile(backend=wrong)
        def step(x):
            return torch.tanh(x) if settings["squashes"] else x.sin()

        for number in range(9):
            settings["squashes"] = number == 7
            step(torch.ones(2))
        sys.exit(7)
    """
    script_of(tmp_path, rest, "late.py")
    done, summary = watch(tmp_path, PYTHON, "-m", "late")
    assert [bool(x["findings"]) for x in summary["cases"]] == [False, True]
    assert summary["command"]["status"] == 7 and "exit code 7" in done.stderr


def test_a_command_that_compiles_nothing_and_is_interrupted(tmp_path):
    rest = """
        import pathlib, time
        with torch.inference_mode():
            model[0](torch.ones(2, 4), scale=2.0)
        pathlib.Path("waits").touch()
        time.sleep(600)
    """
    options = ("--out", tmp_path, "--pipeline", "aot_eager")
    command = [BINARY, "watch", *options, "--", PYTHON, script_of(tmp_path, rest)]
    with subprocess.Popen(command, cwd=tmp_path) as watching:
        wait_until((tmp_path / "waits").exists)
        watching.send_signal(signal.SIGTERM)
        assert watching.wait(timeout=120) == 4
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [(x["file"][:3], x["status"]) for x in summary["cases"]] == [("Net", "compared")]
    assert summary["command"]["status"] == 128 + signal.SIGTERM


def test_inductor_gets_the_commands_options_and_settings(tmp_path):
    rest = """
        from torch._inductor import config

        def swap(graph):
            for node in graph.nodes:
                if node.target is torch.ops.aten.tanh.default and not config.split_reductions:
                    node.target = torch.ops.aten.sigmoid.default

        config.post_grad_custom_post_pass = swap
        model.eval().compile(options={"split_reductions": False})
        with torch.no_grad():
            model(torch.ones(2, 4))
    """
    _, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    (finding,) = summary["findings"]
    assert (finding["op"], finding["options"]) == ("aten.tanh.default", {"split_reductions": False})


def test_what_cannot_be_run_apart_is_not_called_ok(tmp_path):
    rest = """
        import threading

        # No other process gets this patch.
        patch = lambda graph, *_, **__: lambda x: [x * 9]
        torch._dynamo.lookup_backend("eager").__code__ = patch.__code__
        torch.compile(lambda x: x + 1, backend="eager")(torch.ones(2))
        model.lock = threading.Lock()
        torch.compile(model, backend="aot_eager")(torch.ones(2, 4))
        print("done")
    """
    done, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert (done.returncode, done.stdout) == (4, "done\n")
    assert [x["has_unconfirmed"] for x in summary["cases"]] == [True]
    assert "not_captured" in reasons_in(summary) and "lock" in done.stderr


def test_a_layout_that_nothing_reads_is_a_note(tmp_path):
    rest = """
        def turned(graph, inputs):
            return lambda *xs: [y.t().contiguous().t() for y in graph(*xs)]

        torch.compile(torch.nn.ReLU(), backend=turned)(torch.ones(2, 3))
    """
    done, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert done.returncode == 0 and "unobserved" in reasons_in(summary)


def test_a_wrong_stride_in_the_imported_calls_is_counted_too(tmp_path):
    rest = """
        @torch.library.custom_op("mine::dense", mutates_args=())
        def dense(x: torch.Tensor) -> torch.Tensor:
            return x.contiguous() * 2

        dense.register_fake(lambda x: torch.empty_like(x))
        with torch.no_grad():
            torch.compile(lambda x: dense(x), backend="eager")(torch.ones(2, 3).t())
    """
    done, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest), options=("--pipeline=fake",))
    assert done.returncode == 0 and "unobserved" in reasons_in(summary)


@pytest.mark.parametrize("command", [(), ("--", "no-such-command"), ("--", "./nor-this")])
def test_a_command_is_needed(tmp_path, command):
    done = stridefuzz("watch", "--out", tmp_path, *command)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_from_inside_a_block_and_pytest(tmp_path, monkeypatch):
    rest = """
        import pytest, stridefuzz
        compiled = torch.compile(model, backend=wrong)

        def test_passes():
            compiled(torch.ones(2, 4))

        if __name__ == "__main__":
            with pytest.raises(AssertionError) as raised, stridefuzz.watch(out="out"):
                test_passes()
            print(raised.value.findings[0].source)
    """
    script = script_of(tmp_path, rest, "test_mine.py")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    plugin = ("-m", "pytest", "-p", "stridefuzz.pytest_plugin", "--stridefuzz-watch")
    for words, code in (((script,), 0), ((*plugin, "--stridefuzz=--out out"), 1)):
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert f"test_mine.py:{TANH_LINE}, in module 0" in done.stdout
