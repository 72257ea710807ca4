"""The CUDA path, on the mock GPU."""

import json
import os

import pytest

from conftest import (
    BINARY,
    PYTHON,
    ROOT,
    WRONG_FAKE_TANH,
    campaign,
    ids_in,
    reasons_in,
    stridefuzz,
    summary_of,
    write_case,
    write_program,
)

pytestmark = pytest.mark.skipif(
    not (ROOT / "build" / "cuda-mock").exists(), reason="this PyTorch is not built for CUDA"
)

MOCK = ("--device", "cuda-mock")
FAKE = ("--pipeline", "fake", "--shapes", "static")
TANH = (*FAKE, "--ops", "aten.tanh.default", "--programs", 15, "--calls", 1, "--forward-only")
PREAMBLE = (
    "import ctypes, os\nfrom torch._decomp import decomposition_table\naten = torch.ops.aten\n"
)


def plant(path, source):
    return write_case(path, PREAMBLE + "if True:\n" + source)


def on_mock(*command, **variables):
    """As on a machine that has a GPU."""
    return stridefuzz("mock", "--", *command, env={**os.environ, **variables})


@pytest.fixture(scope="module")
def wrong_tanh(tmp_path_factory):
    """A bug on both devices, and a campaign that has found it on the CPU."""
    folder = tmp_path_factory.mktemp("wrong tanh")
    bug = ("--import", plant(folder / "bug.py", WRONG_FAKE_TANH))
    assert ids_in(campaign(folder / "cpu", *TANH, *bug)) == ["tanh-stride-meta"]
    return bug, folder / "cpu"


def test_a_finding_belongs_to_its_device(tmp_path, wrong_tanh, monkeypatch):
    bug, on_cpu = wrong_tanh
    # No repro could start if the worker kept the GPU.
    monkeypatch.setenv("STRIDEFUZZ_MOCK_EXCLUSIVE", str(tmp_path / "lock"))
    summary = campaign(tmp_path / "mock", *TANH, *bug, *MOCK, "--known", on_cpu)
    (finding,) = summary["findings"]
    assert (finding["id"], finding["status"]) == ("tanh-stride-meta-cuda", "new")
    assert (finding["device"], finding["simulated"]) == ("cuda-mock", True)
    assert "no GPU has run it" in (tmp_path / "mock" / finding["issue"]).read_text()
    repro = tmp_path / "mock" / finding["repro"]
    assert 'device="cuda"' in repro.read_text()
    assert on_mock(PYTHON, repro).stderr.endswith("MISMATCH\n")

    merged = summary_of("merge", tmp_path / "both", on_cpu, tmp_path / "mock")
    assert ids_in(merged) == ["tanh-stride-meta", "tanh-stride-meta-cuda"]

    only_cpu = WRONG_FAKE_TANH.replace(
        "return x.new", "return torch.empty_like(x) if x.is_cuda else x.new"
    )
    half_fixed = ("--import", plant(tmp_path / "bug.py", only_cpu))
    said = on_mock(BINARY, "replay", tmp_path / "both", *half_fixed).stdout
    verdicts = {x.split("/")[-2]: x[:19].strip() for x in said.splitlines() if x.endswith(".sfz")}
    assert verdicts == {"tanh-stride-meta": "still fails", "tanh-stride-meta-cuda": "fixed"}


def test_the_mock_clears_nothing_of_a_real_gpu_and_counts_what_it_cannot_run(tmp_path):
    tanh = "input x: float32[2]\ny = aten.tanh.default(x)\noutput y\n"
    real = write_program(
        tmp_path / "real.sfz", f"device cuda\n{tanh}found tanh-value-cuda in decomp"
    )
    conv = "input x: float32[1, 2, 3, 3]\ny = aten.conv2d.default(x, x)\noutput y"
    beyond = write_program(tmp_path / "conv.sfz", conv)
    sound = write_program(tmp_path / "sound.sfz", tanh)
    done = stridefuzz("replay", real, beyond, sound, *MOCK, "--pipeline", "decomp")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (4, "ok: 1, skipped: 2")
    assert "has no cuDNN" in done.stdout and "computes no values" in done.stdout
    assert "it needs cuda" in stridefuzz("replay", real, "--device", "cpu").stdout


def test_a_dead_context_is_a_crash_of_the_guilty_call(tmp_path):
    bug = plant(
        tmp_path / "bug.py",
        """
        def tanh(x):
            y = x.sin()
            if not x.is_contiguous():
                ctypes.CDLL(None).nullgpu_poison()  # Nothing raises before the next call.
            return y
        decomposition_table[aten.tanh.default] = tanh
        """,
    )
    options = ("--pipeline", "decomp,relayout,native", "--ops", "tanh,neg", "--programs", 40)
    done = stridefuzz(
        "run", *MOCK, *options, "--import", bug, "--jobs", 1, "--seed", 1, "--out", tmp_path
    )
    summary = json.loads((tmp_path / "summary.json").read_text())
    crashes = [x for x in summary["findings"] if x["kind"] == "crash"]
    assert [(x["op"], x["ops"]) for x in crashes] == [("aten.tanh.default", 1)]
    assert summary["programs"] == 40 and summary["valid"] >= 35
    assert "mock_values" in reasons_in(summary) and "internal_error" not in reasons_in(summary)
    assert "values are not compared" in done.stderr


def test_cudas_laws_hold_on_the_mock_and_a_wrong_layout_is_found_there(tmp_path):
    options = (*MOCK, "--pipeline", "native", "--programs", 150)
    sound = campaign(tmp_path / "sound", *options, "--ops", "roll,pixel_shuffle,reflection_pad2d")
    assert sound["findings"] == [] and sound["pipelines"]["native"]["compared"] > 100
    faulty = campaign(
        tmp_path / "faulty", *options, "--ops", "layer_norm", "--fault", "layer-norm-strides"
    )
    assert "stride" in {x["kind"] for x in faulty["findings"]}
    assert "still fails" not in stridefuzz("replay", *MOCK, tmp_path / "faulty").stdout


def test_native_traces_anew_where_a_cuda_kernel_returns_a_view_for_one_size(tmp_path):
    program = tmp_path / "shuffle.sfz"
    program.write_text(
        "stridefuzz program 1\nbind n=6\nbind n=2\ninput x: float32[2, n, 2]\n"
        "y = aten.channel_shuffle.default(x, 2)\noutput y\n"
    )
    assert "traced anew" in stridefuzz("trace", *MOCK, program).stdout
    assert stridefuzz("replay", *MOCK, "--pipeline", "native", program).returncode == 0


def test_a_program_that_is_set_aside_keeps_its_device(tmp_path):
    bug = plant(
        tmp_path / "bug.py",
        """
        import sys
        wrong_in_worker = lambda x: x.flatten()[:0] if "worker" in sys.argv else x.tanh()
        decomposition_table[aten.tanh.default] = wrong_in_worker
        """,
    )
    options = ("--pipeline", "decomp", "--ops", "aten.tanh.default", "--programs", 3)
    summary = campaign(tmp_path, *MOCK, *options, "--import", bug)
    assert "\ndevice cuda-mock\n" in (tmp_path / summary["unconfirmed"][0]["program"]).read_text()


def test_a_crash_is_confirmed_in_a_case_that_starts_cuda_as_it_loads(tmp_path):
    case = write_case(
        tmp_path / "case.py",
        """
        import os
        weight = torch.ones(2, device="cuda")
        def program(x):
            if type(x) is not torch.Tensor:
                os.abort()
            return x + weight
        def make_inputs():
            return [(torch.ones(2, device="cuda"),)]
        """,
    )
    summary = summary_of("check", tmp_path / "out", case, *FAKE, *MOCK)
    assert ids_in(summary) == ["add.Tensor-crash-fake-case-cuda"]


@pytest.mark.usefixtures("cold_start")
def test_beside_a_gpu_the_cpu_is_left_to_itself(tmp_path):
    case = write_case(
        tmp_path / "case.py",
        """
        program = lambda x: x + torch.cuda.device_count()
        make_inputs = lambda: [(torch.ones(2),)]
        assert torch.cuda.device_count() == int(__import__("os").environ["EXPECTED"])
        """,
    )
    check = (BINARY, "check", case, *FAKE, "--out", tmp_path)
    assert on_mock(*check, "--device", "cpu", EXPECTED="0").returncode == 0
    done = on_mock(*check, EXPECTED="1")
    assert (done.returncode, "on each case's device" in done.stderr) == (0, True)
    assert json.loads((tmp_path / "summary.json").read_text())["device"] == "cpu"


def test_a_triton_that_does_not_work_is_no_bug_of_pytorchs(tmp_path):
    broken = plant(
        tmp_path / "broken.py",
        "    import torch.utils._triton as t; t.has_triton = lambda **_: False",
    )
    program = write_program(
        tmp_path / "p.sfz", "input x: float32[2]\ny = aten.sin.default(x)\noutput y"
    )
    options = ("--pipeline", "inductor", "--shapes", "static", "--import", broken)
    done = stridefuzz("replay", program, *MOCK, *options)
    assert (done.returncode, "Triton" in done.stderr) == (3, True)


def test_each_snapshot_is_read_back_once():
    script = """if True:
        import torch
        from stridefuzz._worker.comparing import distance
        from stridefuzz._worker.running import facts, gpu, tensors
        tensors.IS_MOCK = False
        x, y = (tensors.Snapshot.of(torch.ones(3, device="cuda")) for _ in range(2))
        distance.differ(x, y), distance.drift_between(x, y), facts.kind_of_data(x)
        print(gpu.limits_met())
    """
    assert on_mock(PYTHON, "-c", script, PYTHONPATH=str(ROOT / "python")).stdout == "2\n"


@pytest.mark.parametrize("gpu", ["80000, Exclusive_Process", "4000, Default"])
def test_no_more_jobs_start_than_the_gpu_holds(tmp_path, monkeypatch, gpu):
    for name, line in {
        "nvidia-smi": f"echo '0, GPU-a, {gpu}'",
        "python": 'echo >> "$0.log"',
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    stridefuzz("run", *FAKE, "--python", tmp_path / "python", "--out", tmp_path / "out")
    assert len((tmp_path / "python.log").read_text()) == 1


def test_a_default_campaign_finds_wrong_layouts(tmp_path):
    summary = campaign(tmp_path, *MOCK, "--time", "5m", "--max-findings", 4)
    assert len(summary["findings"]) >= 4 and summary["device"] == "cuda-mock"
    assert any(x["kind"] == "stride" for x in summary["findings"])
    assert all(x["simulated"] and x["kind"] != "value" for x in summary["findings"])
    assert "beyond_mock" in reasons_in(summary) and "internal_error" not in reasons_in(summary)


@pytest.mark.usefixtures("cold_start")
def test_an_import_may_start_cuda_and_its_error_is_shown(tmp_path):
    starts = '    weight = torch.ones(2, device="cuda")\n'
    bug = plant(tmp_path / "bug.py", starts + WRONG_FAKE_TANH)
    assert ids_in(campaign(tmp_path, *TANH, *MOCK, "--import", bug)) == ["tanh-stride-meta-cuda"]
    broken = plant(tmp_path / "broken.py", starts + "    weight.no_such_method()")
    done = stridefuzz("run", *TANH, *MOCK, "--import", broken, "--out", tmp_path / "other")
    assert done.returncode == 2 and "no_such_method" in done.stderr


def test_cuda_graphs_run_and_a_wrapper_in_cpp_needs_the_toolkit(tmp_path):
    bindings = "bind\n" * 3  # The first call warms up, the second records and the third replays.
    sin = "input x: float32[2]\ny = aten.sin.default(x)\noutput y"
    write_program(tmp_path / "graphs.sfz", f"option triton.cudagraphs=True\n{bindings}{sin}")
    write_program(tmp_path / "wrapper.sfz", f"option cpp_wrapper=True\n{sin}")
    options = ("--pipeline", "inductor", "--shapes", "static", *MOCK)
    no_toolkit = {**os.environ, "CUDA_HOME": str(tmp_path)}
    said = stridefuzz("replay", tmp_path, *options, env=no_toolkit).stdout
    assert said.endswith("ok: 1, skipped: 1\n") and "needs the CUDA Toolkit" in said, said


def test_the_reference_keeps_the_layout_of_an_attention_mask():
    script = """if True:
        import torch
        from stridefuzz._worker.reference.noisy import Noisy
        query = torch.ones(2, 4, 13, 16, device="cuda")
        # The kernel wants rows that are aligned, so PyTorch pads them, and expands the result.
        mask = torch.ones(2, 1, 13, 16, device="cuda")[..., :13].expand(2, 4, 13, 13)
        attend = torch.ops.aten._scaled_dot_product_efficient_attention
        with Noisy(1, torch.Generator()):
            print(attend(query, query, query, mask, False)[0].shape)
    """
    done = on_mock(PYTHON, "-c", script, PYTHONPATH=str(ROOT / "python"))
    assert done.stdout == "torch.Size([2, 4, 13, 16])\n", done.stderr


def test_a_flushed_denormal_is_excused_only_where_triton_runs(tmp_path):
    bug = plant(
        tmp_path / "bug.py",
        """
        from torch._inductor import lowering
        real = lowering.lowerings[aten.log.default]
        is_normal = lambda x: lowering.lowerings[aten.gt.Scalar](x, 2e-38)
        flushed = lambda x: real(lowering.mul(x, is_normal(x)))
        lowering.lowerings[aten.log.default] = flushed
        """,
    )
    log = "input x: float32[8] among=[1e-39, 2.0]\ny = aten.log.default(x)\noutput y"
    options = (write_program(tmp_path / "p.sfz", log), "--import", bug, "--shapes", "static")
    said = stridefuzz("replay", *options, "--pipeline", "triton").stdout
    assert said.startswith("ok") and "rounding alone" in said, said
    assert stridefuzz("replay", *options, "--pipeline", "inductor").returncode == 1
