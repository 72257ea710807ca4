"""Wrong results that something beside them could hide. tests/unit/matrix_test.cpp has more."""

import textwrap
from xml.etree import ElementTree

import pytest

from conftest import (
    PLANTED,
    SILENT,
    campaign,
    ids_in,
    reasons_in,
    rule,
    run_script,
    stridefuzz,
    summary_of,
    write_case,
    write_program,
)

BACKEND = ("--import", PLANTED / "backend.py", "--pipeline", "backend:planted")
STATIC = ("--shapes", "static", "--device", "cpu")
KINDS = {"tanh": "value", "sin_": "value", "erf": "stride", "asinh": "error", "cos": None}
# In Python, and as a program has it.
BESIDE = {
    "half": ("x.bfloat16().exp()", "b = aten.to.dtype(x, torch.bfloat16)"),
    "random": (
        "x.sigmoid().bernoulli()",
        "a = aten.sigmoid.default(x)\nb = aten.bernoulli.default(a)",
    ),
    "bits": ("x.view(torch.int32)", "b = aten.view.dtype(x, torch.int32)"),
}


def test_replay_finds_each_bug_beside_each_context(tmp_path):
    for op in KINDS:
        for name, (_, calls) in BESIDE.items():
            statements = (
                f"input x: float32[3, 4] order=[1, 0]\n{calls}\nt = aten.neg.default(x)\n"
                f"y = aten.{op}.default(t)\noutput y\noutput b"
            )
            write_program(tmp_path / f"{op}-{name}.sfz", statements)
    lines = stridefuzz("replay", tmp_path, *BACKEND, *STATIC).stdout.splitlines()
    verdicts = {line.split()[-1]: line.split()[0] for line in lines if line.endswith(".sfz")}
    assert verdicts == {
        str(tmp_path / f"{op}-{name}.sfz"): "regressed" if kind else "ok"
        for op, kind in KINDS.items()
        for name in BESIDE
    }


def test_check_finds_each_bug_beside_all_contexts(tmp_path):
    beside = ", ".join(python for python, _ in BESIDE.values())
    source = """
        def program(x):
            return torch.ops.aten.{}.default(-x), {}

        def make_inputs():
            return [(torch.randn(4, 3).t(),)]
    """
    cases = [write_case(tmp_path / f"{op}.py", source.format(op, beside)) for op in KINDS]
    summary = summary_of("check", tmp_path / "out", *cases, *BACKEND, *STATIC, "--vary", "no")
    kinds = {finding["id"]: finding["kind"] for finding in summary["findings"]}
    assert [[kinds[id] for id in case["findings"]] for case in summary["cases"]] == [
        [kind] if kind else [] for kind in KINDS.values()
    ]


def test_run_finds_each_bug_in_batches_of_all_dtypes(tmp_path):
    ops = ",".join(f"aten.{op}.default" for op in KINDS)
    options = ("--ops", ops, "--calls", 1, "--forward-only", "--programs", 48)
    summary = campaign(tmp_path, *BACKEND, *STATIC, *options)
    assert {(x["op"], x["kind"]) for x in summary["findings"]} == {
        (f"aten.{op}.default", kind) for op, kind in KINDS.items() if kind
    }


@pytest.mark.parametrize(
    ("case", "pipeline", "expected_id"),
    [
        ("float32_only_op.py", "relayout", "mine.scale-value-strided"),
        ("beside_cond.py", "aot_eager", "program-value-aot_eager-beside_cond"),
        ("sibling_op/case.py", "fake", "mine.double-stride"),
        ("last_bit_noise.py", "decomp", "cos-value"),
        ("unseeded.py", "aot_eager", "program-value-aot_eager-unseeded"),
    ],
)
def test_a_case_that_is_hard_to_judge_gives_its_finding(tmp_path, case, pipeline, expected_id):
    summary = summary_of("check", tmp_path, SILENT / case, "--pipeline", pipeline, *STATIC)
    assert ids_in(summary) == [expected_id]
    assert run_script(tmp_path / summary["findings"][0]["repro"]).stderr.endswith("MISMATCH\n")


@pytest.mark.parametrize(
    "beside",
    [
        "torch.while_loop(lambda y: y.sum() < 9, lambda y: (y * 2,), (torch.ones(2),))[0]",
        "torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))",
        "x.to_sparse().to_dense()",
        "torch.quantize_per_tensor(x, 0.1, 0, torch.qint8).dequantize()",
        "torch.nn.functional.dropout(x)",
    ],
    ids=lambda text: text[:16],
)
def test_one_percent_is_found_beside_what_has_no_float64_form(tmp_path, beside):
    source = f"""
        def program(x):
            return x.sin() * (1.01 if torch.compiler.is_compiling() else 1), {beside}

        def make_inputs():
            return [(torch.randn(5),)]
    """
    case = write_case(tmp_path / "case.py", source)
    summary = summary_of("check", tmp_path, case, "--pipeline", "aot_eager", *STATIC)
    assert "value" in [finding["kind"] for finding in summary["findings"]]


def test_an_exact_result_has_no_excuse(tmp_path, patched_python):
    python = patched_python(
        rule("(x / y).floor()", "floor_divide", "x, y")
        + rule("x.log().nan_to_num(0, torch.inf, -torch.inf)", "log")
        + rule("x.reciprocal().abs()", "reciprocal")
    )
    programs = {
        "floor_divide": "t = aten.ones_like.default(x)\ny = aten.floor_divide.default(t, 0.1)",
        "log": "y = aten.log.default(x)",
        "reciprocal": "t = aten.full_like.default(x, -0.0)\ny = aten.reciprocal.default(t)",
    }
    for op, calls in programs.items():
        statements = f"input x: float32[9]\n{calls}\noutput y\nexpect {op}-value"
        write_program(tmp_path / f"{op}.sfz", statements)
    done = stridefuzz("replay", tmp_path, "--pipeline", "decomp", "--python", python)
    assert done.stdout.endswith("still fails: 3\n"), done.stdout


def test_an_error_is_no_refusal_whatever_it_says(tmp_path):
    options = ("--import", SILENT / "not_implemented_backend.py", "--pipeline", "backend:lowering")
    (finding,) = summary_of("check", tmp_path, SILENT / "healthy.py", *options)["findings"]
    assert finding["kind"] == "error"
    assert "NotImplementedError: View" in finding["message"]


def test_a_message_is_kept_whole_whatever_it_holds(tmp_path, patched_python):
    python = patched_python(
        textwrap.dedent(r"""
            def fail(x):
                raise ValueError("\x1b[31mcaf\udce9\x1b[0m \ufffe\nsecond line")
        """)
        + rule("fail(x)")
    )
    options = ("--pipeline", "decomp", "--ops", "aten.tanh.default", "--calls", 1, "--programs", 3)
    (finding,) = campaign(tmp_path, *options, "--python", python)["findings"]
    assert finding["message"].startswith("caf") and finding["message"].endswith("\nsecond line")
    assert "\x1b" not in finding["message"]
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//failure") is not None


def test_a_known_cause_hides_no_other_in_its_operator(tmp_path):
    options = ("--import", SILENT / "two_bugs_backend.py", "--pipeline", "backend:two", *STATIC)
    calls = ("--ops", "aten.tanh.default", "--calls", 1, "--forward-only", "--programs", 48)
    first = campaign(tmp_path / "first", *options, *calls)
    by_kind = {finding["kind"]: finding["id"] for finding in first["findings"]}
    lines = (tmp_path / "first" / "known.txt").read_text().splitlines()
    known = tmp_path / "known.txt"
    known.write_text(next(line for line in lines if line.startswith(by_kind["value"])))
    second = campaign(tmp_path / "second", *options, *calls, "--known", known)
    assert ids_in(second) == [by_kind["error"]]
    assert "known_cause" in reasons_in(second)


def test_a_hit_outside_a_known_condition_is_a_new_finding(tmp_path, patched_python):
    options = ("--pipeline", "decomp", "--ops", "aten.tanh.default", "--calls", 1, "--programs", 60)

    def ids_with(wrong_if, out, *known):
        python = patched_python(rule(f"x.tanh() + bool({wrong_if})"), f"python {out}")
        return ids_in(campaign(tmp_path / out, *options, "--python", python, *known))

    known = ("--known", tmp_path / "first")
    assert ids_with("x.dim() >= 4", "first") == ["tanh-value"]
    assert ids_with("x.dim() >= 4", "same", *known) == []
    assert ids_with("x.dim() in (2, 4)", "more", *known) == ["tanh-value-rank2"]
