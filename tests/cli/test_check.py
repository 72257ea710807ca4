"""Case files with bugs of their own making, so that no fix in PyTorch can change a verdict."""

import textwrap

import pytest

from conftest import run_script, stridefuzz, summary_of, write_case

WRONG_FAKE = """
    library = torch.library.Library("mine", "DEF")
    library.define("dense(Tensor x) -> Tensor")
    library.impl("dense", lambda x: x.contiguous() * 2, "CPU")
    library.impl("dense", torch.empty_like, "Meta")

    def program(x, rows, scale):
        y = torch.nn.functional.layer_norm(x + torch.tensor(1.0), x.shape[-1:])
        y = torch.ops.mine.dense(y.index_select(0, rows).mT * scale)
        return y.view(x.shape[1] * x.shape[2] * 2)

    def make_inputs():
        torch.manual_seed(0)
        return [(torch.randn(3, n, 5), torch.tensor([2, 0]), 0.5) for n in (4, 6)]
"""
SOUND = """
    def program(x, w):
        x.mul_(2)
        with torch.no_grad():
            scale = w.abs().sum()
        return (x @ w).tanh() * scale, x.t()

    def make_inputs():
        torch.manual_seed(0)
        return [(torch.randn(n, 4), torch.randn(4, 5, requires_grad=True)) for n in (3, 6)]
"""
ONLY_IN_PYTHON = """
    def program(x):
        return {"is traced": x.sin() + torch.compiler.is_compiling()}["is traced"], x.cos()

    def make_inputs():
        return [(torch.ones(3),)]

    if __name__ == "__main__":
        raise SystemExit("the case's own main part")
"""
ONE_INPUT = "\ndef make_inputs():\n    return [(torch.ones(2),)]\n"


def check(tmp_path, *args):
    return summary_of("check", tmp_path / "out", "--device", "cpu", *args)


def test_a_case_is_cut_down_to_the_guilty_operator_in_every_tracer(tmp_path):
    case = write_case(tmp_path / "mon modèle.py", WRONG_FAKE)
    case.write_bytes(case.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    pipelines = "fake,make_fx,pre_dispatch,aot_eager,export"
    summary = check(tmp_path, case, "--pipeline", pipelines, "--shapes", "static")
    assert [result["findings"] for result in summary["cases"]] == [["mine.dense-stride"]] * 5
    (finding,) = summary["findings"]
    assert (finding["op"], finding["ops"], finding["pipeline"]) == ("mine.dense.default", 1, "fake")
    repro = tmp_path / "out" / finding["repro"]
    assert "layer_norm" not in repro.read_text()
    assert run_script(repro).stderr.endswith("MISMATCH\n")
    assert not (tmp_path / "__pycache__").exists()

    again = summary_of("check", tmp_path / "again", repro, "--pipeline", "fake")
    assert [finding["id"] for finding in again["findings"]] == ["mine.dense-stride"]


def test_a_sound_case_passes_in_every_pipeline(tmp_path):
    summary = check(tmp_path, write_case(tmp_path / "sound.py", SOUND), "--shapes", "static")
    assert summary["findings"] == summary["unconfirmed"] == []
    statuses = {result["pipeline"]: result["status"] for result in summary["cases"]}
    assert statuses.pop("make_fx") == "refused"
    assert set(statuses.values()) == {"compared"}
    assert {"inductor", "export", "functionalize", "pre_dispatch"} <= set(statuses)


def test_a_bug_that_only_python_shows_has_the_case_as_its_repro(tmp_path):
    case = write_case(tmp_path / "flag.py", ONLY_IN_PYTHON)
    (finding,) = check(tmp_path, case, "--pipeline", "aot_eager")["findings"]
    assert finding["id"] == "program-value-aot_eager-flag"
    assert finding["op"] is finding["program"] is None
    repro = tmp_path / "out" / finding["repro"]
    assert "is_compiling" in repro.read_text()
    assert run_script(repro).stderr.endswith("MISMATCH\n")


def test_arbitrary_values_are_not_judged_but_their_layout_is(tmp_path):
    program = """
        def program(x):
            y = torch.empty(2, 2)
            y[0] = x + torch.compiler.is_compiling()
            {}
            return y
    """
    seen, unseen = (
        write_case(tmp_path / name, textwrap.dedent(program.format(line)) + ONE_INPUT)
        for name, line in (("seen.py", ""), ("unseen.py", "y[1] = x"))
    )
    summary = check(tmp_path, seen, unseen, "--pipeline", "aot_eager")
    assert [(case["status"], case["findings"]) for case in summary["cases"]] == [
        ("unrepeatable", []),
        ("compared", ["program-value-aot_eager-unseen"]),
    ]
    noisy = WRONG_FAKE.replace("x + torch.tensor(1.0)", "torch.nn.functional.dropout(x)")
    summary = check(tmp_path, write_case(tmp_path / "noisy.py", noisy), "--pipeline", "fake")
    assert [finding["id"] for finding in summary["findings"]] == ["mine.dense-stride"]


@pytest.mark.parametrize("name", ["strided_scale", "as_strided", "empty_cache", "rand", "scale_"])
def test_an_operator_is_checked_whatever_it_is_called(tmp_path, name):
    source = f"""
        @torch.library.custom_op("mine::{name}", mutates_args=())
        def op(x: torch.Tensor) -> torch.Tensor:
            return x.as_strided(x.shape, x.contiguous().stride()).clone()

        def program(x):
            return op(x)

        def make_inputs():
            return [(torch.arange(6.0).view(2, 3).t(),)]
    """
    summary = check(tmp_path, write_case(tmp_path / "case.py", source), "--pipeline", "relayout")
    assert [x["id"] for x in summary["findings"]] == [f"mine.{name}-value-strided"]


def test_a_case_with_a_loop_operator_is_compared(tmp_path):
    source = """
        def program(x):
            return torch.while_loop(lambda y: y.sum() < 9, lambda y: (y * 2,), (x,))
    """
    case = write_case(tmp_path / "loop.py", textwrap.dedent(source) + ONE_INPUT)
    assert check(tmp_path, case, "--pipeline", "aot_eager")["cases"][0]["status"] == "compared"


def test_files_do_not_see_each_other(tmp_path):
    cases = [write_case(tmp_path / name, WRONG_FAKE) for name in ("a.py", "b.py")]
    summary = check(tmp_path, *cases, "--pipeline", "fake", "--shapes", "static")
    assert [result["findings"] for result in summary["cases"]] == [["mine.dense-stride"]] * 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def program(x):\n    return x @ x.ndim" + ONE_INPUT, ":3: TypeError: "),
        ("def program(x:" + ONE_INPUT, ": SyntaxError: "),
        ("def program(x):\n    return 'x'" + ONE_INPUT, "must return tensors, not str"),
        (ONE_INPUT, "must define program()"),
    ],
)
def test_a_wrong_case_file_gets_one_line(tmp_path, source, message):
    case = write_case(tmp_path / "bad.py", source)
    done = stridefuzz("check", case, "--pipeline", "fake", "--out", tmp_path / "out")
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith(f"stridefuzz: {case}:")
    assert message in done.stderr.splitlines()[-1]


def test_what_is_no_case_file_is_refused_at_once(tmp_path):
    assert "No such file" in stridefuzz("check", tmp_path / "absent.py").stderr
    assert "use replay" in stridefuzz("check", "corpus/tangent_layout.sfz").stderr
    assert stridefuzz("check").returncode == 2
