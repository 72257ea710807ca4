"""The examples, and models of our own with a bug planted through --import."""

import pytest

from conftest import ROOT, campaign, run_script, stridefuzz, summary_of, write_case

EXAMPLES = ROOT / "examples"
DEEP = """
    from torch import nn
    torch.manual_seed(0)
    layers = [layer for _ in range(12) for layer in (nn.Linear(6, 6), nn.LayerNorm(6), nn.ELU())]
    layers[19] = nn.Hardswish()
    layers[29] = nn.Tanh()
    model = nn.Sequential(*layers)

    def program(x):
        return {"result": model(x), "nothing": None, "more": [x * 2]}

    def make_inputs():
        return [(torch.linspace(-50, 50, 24).view(4, 6),)]
"""
RULES = """
    from torch._decomp import decomposition_table as rules
    aten = torch.ops.aten
"""


def check(tmp_path, case, *options):
    return summary_of("check", tmp_path / "out", case, "--device", "cpu", *options)


def grave(summary):
    return {f["id"]: f for f in summary["findings"] if f["kind"] not in ("stride", "offset")}


@pytest.mark.parametrize(("name", "calls"), [("resnet18", 60), ("nest_block", 10), ("gpt2", 60)])
def test_a_real_model_is_imported_whole(tmp_path, tests_python, name, calls):
    options = ("--python", tests_python, "--pipeline", "fake", "--shapes", "static")
    summary = check(tmp_path, EXAMPLES / f"{name}.py", *options)
    assert summary["nodes"] >= calls
    assert [case["status"] for case in summary["cases"]] == ["compared"]
    assert grave(summary) == {}


def test_every_wrong_node_of_a_model_is_found_and_no_weight_is_left(tmp_path):
    bugs = RULES + (
        "    rules[aten.hardswish.default] = lambda x: x.relu()\n"
        "    rules[aten.tanh_backward.default] = lambda g, y: g * (1 - y)\n"
    )
    imports = ("--import", write_case(tmp_path / "mes règles.py", bugs))
    case = write_case(tmp_path / "deep.py", DEEP)
    findings = grave(check(tmp_path, case, *imports, "--pipeline", "decomp"))
    assert {id: f["ops"] for id, f in findings.items()} == {
        "hardswish-value": 1,
        "tanh_backward-value": 1,
    }
    repro = tmp_path / "out" / findings["tanh_backward-value"]["repro"]
    assert "Linear" not in repro.read_text()
    assert run_script(repro).stderr.endswith("MISMATCH\n")


def test_a_bug_that_needs_the_models_values_has_them_in_a_file(tmp_path):
    bug = RULES + "    rules[aten.mul.Tensor] = lambda x, y: x * y * (x.abs().max() < 40)\n"
    imports = ("--import", write_case(tmp_path / "bug.py", bug))
    case = write_case(tmp_path / "deep.py", DEEP)
    (finding,) = grave(check(tmp_path, case, *imports, "--pipeline", "decomp")).values()
    assert (finding["id"], finding["ops"]) == ("mul.Tensor-value", 1)
    repro = tmp_path / "out" / finding["repro"]
    assert repro.with_name("operands.pt").stat().st_size < 10_000
    assert run_script(repro).stderr.endswith("MISMATCH\n")


def test_from_one_contiguous_example_it_catches_what_opcheck_does_not(tmp_path):
    example = EXAMPLES / "custom_operators.py"
    summary = check(tmp_path, example, "--pipeline", "fake,relayout,aot_eager")
    assert {finding["id"] for finding in summary["findings"]} == {
        "example.wrong_fake-stride",
        "example.assumes_contiguous-value-strided",
        "example.writes_in_secret-value-aot_eager",
        "example.wrong_backward-value-aot_eager-backward",
    }
    assert run_script(example).stdout.count("passes") == 3


def test_a_custom_backend_is_fuzzed_and_its_repro_loads_it(tmp_path):
    backend = ("--import", EXAMPLES / "custom_backend.py", "--pipeline", "backend:example")
    options = ("--ops", "flip", "--shapes", "static", "--calls", 1, "--forward-only")
    summary = campaign(tmp_path, *backend, *options, "--programs", 8)
    finding = grave(summary)["flip-value-backend.example"]
    assert run_script(tmp_path / finding["repro"]).stderr.endswith("MISMATCH\n")


def test_a_models_calls_join_a_campaign(tmp_path):
    options = ("--pipeline", "decomp", "--ops", "neg", "--programs", 12, "--keep-programs")
    campaign(tmp_path, "--corpus", EXAMPLES / "nest_block.py", *options)
    programs = [path.read_text() for path in (tmp_path / "programs").iterdir()]
    assert 1 <= sum("aten.linear" in text or "aten.layer_norm" in text for text in programs) <= 6


def test_an_import_that_fails_gets_one_line(tmp_path):
    broken = write_case(tmp_path / "broken.py", "1 // 0")
    for name, words in [(broken, "broken.py:2: ZeroDivisionError"), ("absent", "No module named")]:
        done = stridefuzz("run", "--import", name, "--jobs", 1, "--out", tmp_path / "out")
        assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
        assert words in done.stderr
