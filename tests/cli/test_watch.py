"""`watch` on scripts, with bugs that the scripts plant themselves."""

import json
import os
import shutil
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
    assert finding["step"] == 1 and "stridefuzz: step 1, forward" in done.stderr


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
    assert not (tmp_path / "out" / "captures").exists()
    (case,), (checked,) = summary["cases"], summary["checked"]
    assert (case["status"], checked["checked_steps"], checked["steps"]) == ("compared", 12, 12)
    assert case["not_compared"] == ["python_unchecked"]  # Its second call talks to the other rank.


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
    done, summary = watch(tmp_path, PYTHON, "-m", "late", options=("--share", 0))
    assert [x["step"] for x in summary["findings"]] == [8]
    assert [(x["checked_steps"], x["steps"]) for x in summary["checked"]] == [(2, 9)]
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


def test_what_cannot_be_minimised_stands_with_its_line(tmp_path):
    rest = """
        import copy, threading

        compiled = copy.deepcopy(torch.compile(model, backend=wrong))
        compiled._orig_mod.lock = threading.Lock()
        compiled(torch.ones(2, 4))
    """
    done, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    (finding,) = summary["findings"]
    assert (finding["op"], finding["source"]["line"]) == ("aten.tanh.default", TANH_LINE)
    assert "cannot be minimised" in done.stderr and "lock" in done.stderr
    assert stridefuzz("replay", tmp_path / "out").returncode == 4


def test_a_graph_that_cannot_be_run_twice_is_not_called_ok(tmp_path):
    rest = """
        @torch.compile(backend="aot_eager")
        def noisy(x):
            torch.ops.aten._print("once")
            return x + 1

        noisy(torch.ones(2))
        torch.compile(model, backend="aot_eager")(torch.ones(2, 4))
    """
    done, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert (done.returncode, done.stdout) == (4, "once\n")
    assert "side effect" in summary["inconclusive"][-1]


@pytest.mark.parametrize(
    "draw, code", [("torch.rand(())", 0), ("random.random()", 4), ("numpy.random.rand()", 4)]
)
def test_an_operator_that_draws_unannounced_gets_the_numbers_it_would(tmp_path, draw, code):
    rest = f"""
        import random, numpy.random
        random.seed(0), numpy.random.seed(0)

        @torch.library.custom_op("mine::jitter", mutates_args=())
        def jitter(x: torch.Tensor) -> torch.Tensor:
            return x + {draw}

        jitter.register_fake(torch.empty_like)
        jitter.register_autograd(lambda _, gradient: gradient)
        step = torch.compile(lambda x: jitter(model(x)).cos().sum())
        for _ in range(2):
            loss = step(torch.ones(16, 4))
            loss.backward()
            print(loss.item())
    """
    script = script_of(tmp_path, rest)
    done, summary = watch(tmp_path, PYTHON, script)
    assert (done.returncode, summary["findings"]) == (code, []), done.stderr
    assert done.stdout == run_script(script).stdout != ""


@pytest.mark.parametrize(("factor", "code"), [(1, 0), (1.5, 1)])
def test_a_thread_that_draws_beside_an_operator_gets_no_number_twice(tmp_path, factor, code):
    rest = """
        import random, threading

        @torch.library.custom_op("mine::double", mutates_args=())
        def double(x: torch.Tensor) -> torch.Tensor:
            thread = threading.Thread(target=lambda: drawn.append(random.random()))
            thread.start(), thread.join()
            return x * 2

        drawn = []
        double.register_fake(torch.empty_like)

        def scaling(graph, inputs):
            return lambda *args: [x * float(sys.argv[1]) for x in graph(*args)]

        torch.compile(lambda x: double(x).cos(), backend=scaling)(torch.ones(4))
        print(len(drawn) > 1, len(set(drawn)) == len(drawn))
    """
    done, _ = watch(tmp_path, PYTHON, script_of(tmp_path, rest), factor)
    assert done.stdout.startswith("True True\n") and (done.returncode > 0) == code, done.stderr


def test_an_error_behind_an_operators_own_generator_is_not_called_ok(tmp_path):
    rest = """
        own = torch.Generator()

        @torch.library.custom_op("mine::jitter", mutates_args=())
        def jitter(x: torch.Tensor) -> torch.Tensor:
            return x + torch.rand(4, generator=own) / 100

        jitter.register_fake(torch.empty_like)

        def doubling(graph, inputs):
            return lambda *args: [x * 2 if x.dim() else x for x in graph(*args)]

        torch.compile(lambda x: (jitter(x).cos(), x.sum()), backend=doubling)(torch.ones(4))
    """
    done, _ = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert done.returncode == 4 and "other values each time" in done.stderr, done.stderr


def test_a_model_that_is_too_large_for_a_check_keeps_training(tmp_path):
    rest = """
        from stridefuzz._local import room

        room.available_bytes, room.BYTES_BETWEEN_LOOKS = lambda: 0, 0
        torch.compile(model, backend="aot_eager")(torch.ones(2, 4)).sum().backward()
        print("trained")
    """
    done, _ = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert (done.returncode, done.stdout) == (4, "trained\n")
    assert "too large for the memory that is left" in done.stderr


def test_hooks_files_random_numbers_and_state_are_as_they_would_have_been(tmp_path):
    rest = """
        import random
        from torch.utils.checkpoint import checkpoint

        log, seen = open(sys.argv[1], "w"), []
        model.append(nn.BatchNorm1d(4))
        model[1].weight.register_hook(lambda x: seen.append("gradient"))

        def hook(module, inputs, y):
            print("forward", len(seen), random.random(), file=log, flush=True)
            seen.append(y.sum().item())

        model[0].register_forward_hook(hook)
        compiled = torch.compile(model, backend="aot_eager")
        optimizer = torch.optim.Adam(model.parameters())
        update = torch.compile(optimizer.step, backend="aot_eager")
        random.seed(0)
        for step in range(4):
            x = torch.randn(3, 4).share_memory_()
            loss = checkpoint(compiled, x, use_reentrant=False).exp().sum()
            loss.backward(retain_graph=True)
            loss.backward()
            update()
        print(seen, torch.rand(1), model.state_dict(), optimizer.state_dict())
        print([x._version for x in model.state_dict().values()], model[1].bias.grad)
        batch = {0: torch.export.Dim("batch")}
        torch.export.export(nn.Sequential(compiled).eval(), (x,), dynamic_shapes=[batch])
    """
    script = script_of(tmp_path, rest)
    plain = subprocess.run([PYTHON, script, tmp_path / "plain"], capture_output=True, text=True)
    done, summary = watch(tmp_path, PYTHON, script, "watched", options=("--share", 100))
    assert (plain.returncode, done.returncode, done.stdout) == (0, 0, plain.stdout), done.stderr
    assert (tmp_path / "watched").read_text() == (tmp_path / "plain").read_text()
    assert [x["checked_steps"] > 1 for x in summary["checked"]] == [True, True]


def test_a_gradient_that_starts_at_zero_and_a_late_nan_are_checked_with_no_time_to_spare(tmp_path):
    rest = """
        from torch._dynamo.backends.common import aot_autograd

        def spoil(graph, inputs):
            for node in graph.graph.nodes:
                if node.target is torch.ops.aten.tanh_backward.default:
                    node.target = lambda gradient, y: 1.02 * gradient * (1 - y * y)
                if node.target is torch.ops.aten.abs.default:
                    node.target = lambda x: x.square().sqrt()
            graph.recompile()
            return graph

        model.append(nn.Linear(4, 4)).lock = __import__("threading").Lock()
        nn.init.zeros_(model[1].weight)
        compiled = torch.compile(model, backend=aot_autograd(fw_compiler=spoil))
        size = torch.compile(lambda x: x.abs(), backend=aot_autograd(fw_compiler=spoil))
        for step in range(9):
            compiled(torch.ones(3, 4)).sum().backward()
            model[1].weight.data += 1
            size(torch.full([2], 1e30 if step == 6 else 1.0))
    """
    _, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest), options=("--share", 0))
    assert {(x["op"], x["phase"], x["step"]) for x in summary["findings"]} == {
        ("aten.tanh_backward.default", "backward", 2),
        ("aten.abs.default", "forward", 7),
    }


def test_a_gradient_that_turns_nan_late_is_checked_at_once(tmp_path):
    rest = """
        from torch._dynamo.backends.common import aot_autograd

        def spoil(graph, inputs):
            for node in graph.graph.nodes:
                if node.target in (torch.ops.aten.sgn.default, torch.ops.aten.sign.default):
                    node.target = lambda x: x / x.abs()
            graph.recompile()
            return graph

        backend = aot_autograd(fw_compiler=spoil)
        size = torch.compile(lambda x: (x.abs(), x[:1]), backend=backend)
        for step in range(9):
            # The view's node runs first, and has finite gradients.
            torch.cat(size(torch.full([2], step - 6.0, requires_grad=True))).sum().backward()
    """
    _, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest), options=("--share", 0))
    assert [(x["phase"], x["step"]) for x in summary["findings"]] == [("backward", 7)]


def test_a_backend_that_hides_its_work_behind_dropout_is_not_called_ok(tmp_path):
    rest = """
        def opaque(graph, inputs):
            def run(*xs):
                torch.rand(1)
                (y,) = graph(*xs)
                with torch.utils._python_dispatch._disable_current_modes():
                    y.data.mul_(1.5)
                return [y]

            return run

        torch.compile(model, backend=opaque)(torch.ones(8, 4))
    """
    done, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert done.returncode == 4 and "could not be judged" in summary["inconclusive"][-1]


def test_a_process_that_loses_its_line_is_not_called_ok(tmp_path):
    rest = """
        import os

        torch.compile(model, backend="eager")(torch.ones(2, 4))
        os.closerange(3, 1024)
        torch.compile(model, backend=wrong)(torch.ones(3, 4))
    """
    done, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert done.returncode == 4 and "went on unwatched" in summary["inconclusive"][-1]


def test_a_stale_guard_is_dynamos_fault(tmp_path):
    rest = """
        assert "torch._dynamo" not in sys.modules
        settings = {"scale": 2}

        @torch.compiler.assume_constant_result
        def scale():
            return settings["scale"]

        step = torch.compile(lambda x: x * scale(), backend="eager")
        step(torch.ones(200_000))  # So many elements take several threads.
        settings["scale"] = 3
        step(torch.ones(200_000))
    """
    _, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert [(x["stage"], x["step"]) for x in summary["findings"]] == [("Dynamo", 2)]


def test_a_stale_guard_is_found_in_a_later_backward(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    rest = """
        settings = {"scale": 2}

        @torch.compiler.assume_constant_result
        def scale():
            return settings["scale"]

        step = torch.compile(lambda x: x + (x - x.detach()) * scale(), backend="aot_eager")
        for settings["scale"] in (2, 3):
            step(torch.ones(4, requires_grad=True)).sum().backward()
    """
    _, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    found = [(x["stage"], x["phase"], x["step"]) for x in summary["findings"]]
    assert found == [("Dynamo", "backward", 2)]


def test_dropout_in_a_checkpoint_is_a_finding_only_where_its_gradient_is_wrong(tmp_path):
    rest = """
        from torch.utils.checkpoint import checkpoint

        def step(x):
            return checkpoint(lambda y: nn.functional.dropout(y) * y, x, use_reentrant=False)

        compiled = torch.compile(step, backend=sys.argv[1])
        for _ in range(2):
            x = torch.ones(256, requires_grad=True)
            y = compiled(x)
            y.sum().backward()
        print(x.grad.equal(2 * y))
    """
    for backend in ("aot_eager", "inductor", "eager"):
        (tmp_path / backend).mkdir()
        done, summary = watch(tmp_path / backend, PYTHON, script_of(tmp_path, rest), backend)
        is_right = {"True\n": True, "False\n": False}[done.stdout]
        assert [x["phase"] for x in summary["findings"]] == ([] if is_right else ["backward"])


def test_a_batch_norm_in_a_checkpoint_is_compared(tmp_path):
    rest = """
        from torch.utils.checkpoint import checkpoint

        block = nn.Sequential(nn.Linear(4, 4, bias=False), nn.BatchNorm1d(4), nn.Tanh())
        step = lambda x: checkpoint(block, x, use_reentrant=False)
        torch.compile(step, backend="aot_eager")(torch.randn(8, 4)).sum().backward()
        print(int(block[1].num_batches_tracked))
    """
    done, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert (done.returncode, done.stdout, summary["not_compared"]) == (0, "1\n", []), done.stderr


def test_nothing_of_a_model_outlives_a_kill(tmp_path):
    rest = """
        import pathlib, time
        torch.compile(model, backend=wrong)(torch.ones(2, 4))
        pathlib.Path("waits").touch()
        time.sleep(600)
    """
    command = [BINARY, "watch", "--out", tmp_path / "out", "--", PYTHON, script_of(tmp_path, rest)]
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, cwd=tmp_path, **options) as watching:
        assert any(f"train.py:{TANH_LINE}, in module 0" in line for line in watching.stderr)
        wait_until((tmp_path / "waits").exists)
        assert list(tmp_path.rglob("subject.pt"))
        os.killpg(watching.pid, signal.SIGKILL)
    wait_until(lambda: not (tmp_path / "out" / "captures").exists(), seconds=20)


def test_a_repro_that_needs_the_real_values_replays_in_a_moved_folder(tmp_path):
    rest = """
        def step(x):
            return x + (x > 100) * torch.compiler.is_compiling()

        torch.compile(step, backend="eager")(torch.full([2], 200.0))
    """
    _, summary = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert len(summary["findings"]) == 1
    moved = shutil.move(tmp_path / "out", tmp_path / "elsewhere")
    assert stridefuzz("replay", moved).stdout.endswith("still fails: 1\n")


def test_a_layout_that_nothing_reads_is_no_finding(tmp_path):
    rest = """
        def turned(graph, inputs):
            return lambda *xs: [y.t().contiguous().t() for y in graph(*xs)]

        torch.compile(torch.nn.ReLU(), backend=turned)(torch.ones(2, 3))
    """
    done, _ = watch(tmp_path, PYTHON, script_of(tmp_path, rest))
    assert done.returncode == 0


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
