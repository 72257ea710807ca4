"""The pipelines triton and passes, options, and the blame on a pass. See planted/inductor.py."""

import pytest

from conftest import (
    PLANTED,
    campaign,
    reasons_in,
    run_script,
    stridefuzz,
    summary_of,
    write_case,
    write_program,
)

ON_CPU = ("--shapes", "static", "--device", "cpu")
WITH_BUGS = ("--import", PLANTED / "inductor.py")
# Reductions of several kinds, a scan, a sort, atomics, bfloat16, and calls that are left to ATen.
SOUND = """
    input x: float32[3, 40] order=[1, 0] requires_grad
    input w: float32[40] requires_grad
    input i: int64[3] below=3
    input h: bfloat16[3, 40] step=[1, 2]
    a, mean, rstd = aten.native_layer_norm.default(x, [40], w, w, 1e-05)
    b = aten.cumsum.default(a, 1)
    c = aten.index_add.default(b, 0, i, x)
    t = aten.t.default(x)
    d = aten.mm.default(c, t)
    e, order = aten.sort.default(h, 1)
    f = aten.argmax.default(x, 1)
    g = aten.lgamma.default(h)
    output d tangent
    output e
    output f
    output g
"""


def check(tmp_path, expression, *options, sizes="3, 5", **expected):
    source = f"""
        def program(x):
            return {expression}
        def make_inputs():
            return [(torch.rand({sizes}) + 1,)]
    """
    case = write_case(tmp_path / "case.py", source)
    return summary_of("check", tmp_path / "out", case, *ON_CPU, *options, **expected)


def test_the_simulator_agrees_with_eager_however_it_cuts_the_work(tmp_path):
    small = "option simulator.compile=False\noption simulator.block=4\n"
    for name, options in {
        "plain": "option simulator.compile=False\n",
        "looped": small
        + "option simulator.reverse=True\noption triton.persistent_reductions=False\n",
        "split": small + "option simulator.split=3\noption simulator.candidate=1\n",
    }.items():
        write_program(tmp_path / f"{name}.sfz", SOUND + options)
    done = stridefuzz("replay", tmp_path, "--pipeline", "triton", *ON_CPU)
    assert done.stdout.endswith("ok: 3\n"), done.stdout
    assert "refuses" not in done.stdout and "not compared" not in done.stdout


def test_what_a_gpu_does_otherwise_than_the_cpu_is_no_finding(tmp_path):
    for name, (tensor, call) in {
        "layout": ("float32[2, 2, 2] order=[1, 0, 2] requires_grad", "fft_irfft.default(x)"),
        "two_steps": ("float16[2, 2]", "var.dim(x, [0])"),
        "write": ("float32[3]", "mul_.Scalar(x, 2)"),
    }.items():
        write_program(tmp_path / f"{name}.sfz", f"input x: {tensor}\ny = aten.{call}\noutput y")
    twice = "y = aten.pixel_unshuffle.default(x, 1)\nz = aten.pixel_unshuffle.default(y, 1)"
    write_program(tmp_path / "copy.sfz", f"input x: float32[2, 2, 2]\n{twice}\noutput z")
    done = stridefuzz("replay", tmp_path, "--pipeline", "triton", *ON_CPU)
    assert done.stdout.endswith("ok: 4\n") and "refuses" not in done.stdout, done.stdout


def test_a_call_that_only_a_gpu_decomposes_is_refused(tmp_path):
    source = "input x: float32[2, 2]\ny = aten.feature_dropout.default(x, 0.5, True)\noutput y"
    write_program(tmp_path / "p.sfz", source)
    done = stridefuzz("replay", tmp_path, "--pipeline", "triton", *ON_CPU)
    assert "triton refuses: SimulatorLimit" in done.stdout and done.returncode != 1, done.stdout


def test_a_backward_that_is_refused_fixes_no_finding(tmp_path):
    source = """
        input x: float32[2] positive requires_grad
        y = aten.acos.default(x)
        output y tangent
        expect acos-value-triton-backward in triton
    """
    write_program(tmp_path / "p.sfz", source)
    done = stridefuzz("replay", tmp_path, "--pipeline", "triton", *ON_CPU, *WITH_BUGS)
    assert "triton refuses: SimulatorLimit" in done.stdout
    assert done.stdout.endswith("skipped: 1\n") and done.returncode == 4, done.stdout


def test_a_simulated_finding_says_so_and_outgrows_its_small_blocks(tmp_path):
    options = ("--pipeline", "triton", "--option", "simulator.block=4", *WITH_BUGS)
    (finding,) = check(tmp_path, "x.cosh()", *options, sizes="9")["findings"]
    assert (finding["id"], finding["options"]) == ("cosh-value-triton", {})
    assert finding["simulated"] and finding["title"].endswith("(simulated)")
    assert finding["pass"] == "lowering aten.cosh.default"
    out = tmp_path / "out"
    assert "MISMATCH" in run_script(out / finding["repro"]).stderr
    on_gpu = (out / finding["cuda_repro"]).read_text()
    assert 'device="cuda"' in on_gpu and "traced = torch.compile(program)\n" in on_gpu
    issue = (out / finding["issue"]).read_text()
    assert 'device="cuda"' in issue and "traced = torch.compile(program)\n" in issue
    assert "def simulator" not in issue and "no GPU has run it" in issue
    mended = ("--import", write_case(tmp_path / "mended" / "inductor.py", ""))
    assert stridefuzz("replay", out, "--device", "cpu", *mended).stdout.endswith("fixed: 1\n")


def test_faults_of_kernels_are_found_and_limits_of_the_simulator_are_not(tmp_path):
    for op, expected in {
        "erf": "expect erf-value-triton",
        "expm1": "expect expm1-error-triton-KernelFault",
        "log1p": "expect log1p-error-triton-CompilationError",
        "acosh": "",
    }.items():
        source = f"input x: float32[3] positive\ny = aten.{op}.default(x)\noutput y\n{expected}"
        write_program(tmp_path / f"{op}.sfz", source)
    done = stridefuzz("replay", tmp_path, "--pipeline", "triton", *ON_CPU, *WITH_BUGS)
    assert "still fails: 3" in done.stdout and done.returncode == 0, done.stdout
    assert "triton refuses: SimulatorLimit" in done.stdout


def test_the_repro_of_a_simulated_error_tells_it_from_a_limit(tmp_path):
    (finding,) = check(tmp_path, "x.expm1()", "--pipeline", "triton", *WITH_BUGS, sizes="2")[
        "findings"
    ]
    assert finding["id"] == "expm1-error-triton-KernelFault"
    repro = tmp_path / "out" / finding["repro"]
    repro.write_text(repro.read_text().replace("raise KernelFault(", "raise SimulatorLimit("))
    assert run_script(repro).returncode == 125


def test_a_simulator_that_a_release_breaks_is_skipped(tmp_path, patched_python):
    python = patched_python("from triton.runtime import interpreter\ndel interpreter._patch_lang\n")
    options = ("--pipeline", "triton", "--python", python)
    summary = check(tmp_path, "x.sin()", *options, inconclusive=True)
    assert not summary["findings"] and reasons_in(summary) == {"lacking"}


def test_a_wrong_pattern_is_named_beside_what_only_passes_shows(tmp_path):
    options = ("--pipeline", "passes", *WITH_BUGS)
    harmless = {
        "not_when_compiled": "x.tan()",
        "unpromised_layout": "torch.ones(5, 3) * x.mT.exp()",
    }
    for reason, expression in harmless.items():
        summary = check(tmp_path / reason, expression, *options)
        assert not summary["findings"] and reasons_in(summary) == {reason}
    beside = ", ".join([*harmless.values(), "x.asinh().sinh()"])
    (finding,) = check(tmp_path / "wrong", beside, *options)["findings"]
    assert (finding["pipeline"], finding["pass"]) == ("inductor", "pattern wrongly_cancelled")


def test_a_repro_keeps_only_the_option_that_it_needs_and_a_shared_bug_is_real(tmp_path):
    fixed = ("aggressive_fusion=True", "permute_fusion=True", "aot.activation_memory_budget=0.5")
    options = [word for option in fixed for word in ("--option", option)]
    (finding,) = check(tmp_path, "x.atan()", "--pipeline", "triton", *options, *WITH_BUGS)[
        "findings"
    ]
    assert finding["id"] == "atan-value-inductor"
    assert finding["options"] == {"aggressive_fusion": True} and not finding["simulated"]
    repro = (tmp_path / "out" / finding["repro"]).read_text()
    assert 'torch.compile(program, options={"aggressive_fusion": True})' in repro


def test_a_campaign_finds_a_bug_that_needs_small_blocks(tmp_path):
    options = ("--pipeline", "triton", "--shapes", "static", "--ops", "cosh", "--calls", 1)
    limits = ("--forward-only", "--programs", 40, "--max-findings", 1)
    summary = campaign(tmp_path, *options, *limits, *WITH_BUGS)
    assert [x["op"] for x in summary["findings"]] == ["aten.cosh.default"]


@pytest.mark.parametrize(
    "option, complaint",
    [
        ("no_such=1", "Unexpected optimization option no_such"),
        ("aot.no_such=1", "no_such"),
        ("simulator.block=3", "a power of two"),
        ("epilogue_fusion=yes", "epilogue_fusion"),
    ],
)
def test_a_wrong_option_is_refused(tmp_path, option, complaint):
    done = stridefuzz("run", "--pipeline", "triton", "--option", option, "--out", tmp_path)
    assert done.returncode == 2 and complaint in done.stderr, done.stderr
