"""A planted wrong stride must come with proof that it does harm, and with the rule to fix."""

from conftest import (
    PYTHON,
    WRONG_FAKE_TANH,
    campaign,
    run_script,
    stridefuzz,
    summary_of,
    write_case,
)

TANH = ("--shapes", "static", "--ops", "aten.tanh.default", "--calls", 1, "--programs", 16)
WRONG_FAKE_BACKWARD = """
    from torch._subclasses.fake_impls import op_implementations_dict
    def contiguous_gradient(mode, op, gradient, y):
        with mode:
            return y.new_empty(y.shape)
    op_implementations_dict[aten.tanh_backward.default] = contiguous_gradient
    del rules[aten.tanh_backward.default]
"""
HIDES_GAPS = """
library = torch.library.Library("mine", "DEF")
library.define("gapped(Tensor x) -> Tensor")
library.impl("gapped", lambda x: x.repeat_interleave(2)[::2], "CPU")
library.impl("gapped", torch.empty_like, "Meta")

def program(x):
    return torch.ops.mine.gapped(x)

def make_inputs():
    return [(torch.arange(3.0),)]
"""


def test_a_wrong_stride_is_shown_to_break_default_torch_compile(tmp_path, patched_python):
    python = patched_python(WRONG_FAKE_TANH)
    summary = campaign(tmp_path, "--python", python, "--pipeline", "fake", *TANH)
    (finding,) = [f for f in summary["findings"] if f["id"] == "tanh-stride-meta"]
    assert (finding["severity"], finding["caveat"], finding["flaky"]) == ("error", False, None)
    assert finding["condition"] == "the input is permuted; any float dtype"
    assert (finding["stage"], finding["first_backend"]) == ("meta kernel", "eager")
    patch = python.with_name("sitecustomize.py")
    assert finding["rule"]["file"] == str(patch)
    assert "def contiguous_tanh" in patch.read_text().splitlines()[finding["rule"]["line"] - 1]

    witness = tmp_path / finding["witness"]
    assert "torch.compile(program)\n" in witness.read_text()
    assert ".stride()" not in witness.read_text()
    assert run_script(witness, python).stderr.endswith("MISMATCH\n")
    assert stridefuzz("replay", witness, "--python", python).stdout.startswith("still fails")

    issue = (tmp_path / finding["issue"]).read_text()
    parts = (
        witness.read_text().partition("def program")[2].partition("\n\n")[0],
        "Traceback (most recent call last)",
        "Is debug build",
        "Duplicates",
    )
    assert all(part in issue for part in parts) and issue.count("```python") == 1
    assert "default tolerances" not in issue

    assert finding["reach"] == "default"
    assert "v0 = x0.tanh()" in witness.read_text() and "torch.ops" not in witness.read_text()
    assert finding["law_note"] == "eager keeps the operands' order; the rule returns contiguous"
    (group,) = (tmp_path / "groups").iterdir()
    assert "contiguous\\_tanh" in group.read_text() and witness.read_text() in group.read_text()
    assert f"expected (eager): {finding['expected']}" in issue


def test_a_wrong_stride_in_backward_has_a_witness_too(tmp_path, patched_python):
    python = patched_python(WRONG_FAKE_BACKWARD)
    options = ("--pipeline", "fake", "--source", "mutants", *TANH)
    summary = campaign(tmp_path, "--python", python, *options)
    (finding,) = [f for f in summary["findings"] if f["op"] == "aten.tanh_backward.default"]
    assert (finding["phase"], finding["severity"]) == ("backward", "error")
    assert finding["law"].startswith("the operands' elementwise order")
    assert run_script(tmp_path / finding["witness"], PYTHON).returncode == 0


def test_a_witness_that_observes_the_layout_is_called_a_caveat(tmp_path):
    case = write_case(tmp_path / "gapped.py", HIDES_GAPS)
    (finding,) = summary_of("check", tmp_path / "out", case, "--pipeline", "fake")["findings"]
    assert (finding["kind"], finding["severity"], finding["caveat"]) == ("stride", "caveat", True)
    assert "caveat" in (tmp_path / "out" / finding["witness"]).read_text()
    # Only the repro defines the operator.
    assert stridefuzz("replay", tmp_path / "out").stdout.startswith("still fails")
