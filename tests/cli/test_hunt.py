"""What a campaign does for the sake of silently wrong results."""

from conftest import campaign, ids_in, rule, run_script, summary_of, write_case

NAN_IN_AN_UNUSED_OUTPUT = """
    def program(x, y):
        return x.hypot(y * float("nan")), y.sin()

    def make_inputs():
        return [(torch.randn(3, requires_grad=True), torch.randn(3, requires_grad=True))]

    def make_tangents(unused, used):
        return [None, torch.ones(3)]
"""


def test_eager_is_not_blamed_for_a_nan_that_a_compiled_backward_brings_in(tmp_path):
    case = write_case(tmp_path / "case.py", NAN_IN_AN_UNUSED_OUTPUT)
    options = ("--pipeline", "aot_eager", "--device", "cpu", "--vary", "no")
    findings = summary_of("check", tmp_path / "out", case, *options)["findings"]
    assert [(x["kind"], x["eager_at_fault"]) for x in findings] == [("value", False)]


def test_a_wrong_dtype_counts_as_harm_where_a_backend_uses_the_rule(tmp_path, patched_python):
    python = patched_python(
        "from torch._inductor.decomposition import decompositions\n"
        + rule("(x * x.sigmoid()).double()", "silu")
        + "decompositions[aten.silu.default] = rules[aten.silu.default]\n"
    )
    options = ("--ops", "aten.silu.default", "--calls", 1, "--forward-only", "--programs", 2)
    summary = campaign(tmp_path, "--python", python, "--pipeline", "decomp", *options)
    assert "silu-dtype" in ids_in(summary)
    finding = next(x for x in summary["findings"] if x["id"] == "silu-dtype")
    assert (finding["reach"], finding["severity"]) == ("default", "wrong values")
    assert run_script(tmp_path / finding["witness"], python).returncode == 1


def test_a_timed_run_gives_eagers_kernels_programs_of_their_own(tmp_path):
    summary = campaign(tmp_path, "--pipeline", "fake,relayout", "--time", "5m", "--programs", 80)
    compared = {name: summary["pipelines"][name]["compared"] for name in ("fake", "relayout")}
    (kernels,) = (x["programs"] for x in summary["sources"] if x["name"] == "kernels")
    assert compared["relayout"] >= kernels >= 4 and 0 < compared["fake"] <= 80 - kernels
