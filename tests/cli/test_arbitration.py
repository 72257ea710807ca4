"""Who is wrong, who gets hurt, and repros that read like a user's code."""

import runpy

import pytest
import torch

from conftest import ROOT, campaign, run_script, summary_of, write_case

WRONG_BACKWARD_IN_EAGER = """
    @torch.library.custom_op("mine::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    double.register_fake(torch.empty_like)
    # A tracer gets the right formula.
    double.register_autograd(lambda ctx, g: g * (3 if type(g) is torch.Tensor else 2))

    def program(x):
        return double(x)

    def make_inputs():
        return [(torch.randn(3, requires_grad=True),)]
"""
IGNORES_DETACH = """
    def attached(graph, inputs):
        for node in graph.graph.nodes:
            if "detach" in str(node.target):
                node.op, node.target = "call_function", torch.clone
        graph.recompile()
        return graph

    torch._dynamo.register_backend(attached)
"""
DETACHES = """
    def program(x):
        return x.detach() * x

    def make_inputs():
        return [(torch.randn(3, requires_grad=True),)]
"""
ONE_CALL = ("--pipeline", "decomp", "--calls", 1, "--programs", 6, "--forward-only")


def test_finite_differences_say_that_eager_is_wrong(tmp_path):
    case = write_case(tmp_path / "case.py", WRONG_BACKWARD_IN_EAGER)
    options = ("--pipeline", "aot_eager", "--vary", "no")
    (finding,) = summary_of("check", tmp_path / "out", case, *options)["findings"]
    assert (finding["reach"], finding["eager_at_fault"]) == ("eager", True)
    assert "finite differences" in finding["title"]
    witness = tmp_path / "out" / finding["witness"]
    assert "torch.compile" not in witness.read_text()
    assert run_script(witness).stderr.endswith("MISMATCH\n")


def test_a_backend_that_ignores_detach_does_not_put_the_blame_on_eager(tmp_path):
    backend = write_case(tmp_path / "backend.py", IGNORES_DETACH)
    case = write_case(tmp_path / "case.py", DETACHES)
    options = ("--import", backend, "--pipeline", "backend:attached", "--vary", "no")
    findings = summary_of("check", tmp_path / "out", case, *options)["findings"]
    assert [(x["kind"], x["eager_at_fault"]) for x in findings] == [("value", False)]


def test_a_patch_embeddings_wrong_gradient_is_ranked_first(tmp_path):
    case = ROOT / "tests" / "extensions" / "patch_embedding.py"
    names = runpy.run_path(str(case))
    (image,), weight = names["make_inputs"]()[0], names["conv"].weight
    tangent = torch.randn(1, 16, 8)
    # The same image twice has twice the gradient, and a batch of two does not have the bug.
    once, twice = (
        torch.autograd.grad(
            names["program"](image.repeat(n, 1, 1, 1)), weight, tangent.repeat(n, 1, 1)
        )[0]
        for n in (1, 2)
    )
    if torch.allclose(2 * once, twice, atol=1e-3):
        pytest.skip("this PyTorch has fixed it")
    summary = summary_of("check", tmp_path, case, "--pipeline", "fake,decomp,relayout")
    first = summary["findings"][0]
    assert (first["reach"], first["severity"]) == ("eager", "wrong values")
    assert "F.batch_norm" in (tmp_path / first["witness"]).read_text()
    issue = (tmp_path / first["issue"]).read_text()
    assert f"actual (eager): {first['expected']}\n" in issue
    assert "expected (eager)" not in issue and "float64 baseline:" not in issue


def test_a_value_repro_has_usual_arguments_default_tolerances_and_a_baseline(
    tmp_path, patched_python
):
    bug = "rules[aten.constant_pad_nd.default] = lambda *xs: aten.constant_pad_nd(*xs) + 1\n"
    python = patched_python(bug)
    summary = campaign(tmp_path, "--python", python, "--ops", "constant_pad_nd.default", *ONE_CALL)
    (finding,) = (x for x in summary["findings"] if x["kind"] == "value")
    repro = (tmp_path / finding["repro"]).read_text()
    assert "F.pad(x0, [" in repro and "[0, 0]" not in repro
    assert "assert_close(actual, expected, equal_nan=True)" in repro
    issue = (tmp_path / finding["issue"]).read_text()
    assert "beyond the default tolerances" in issue and "float64: tensor(" in issue
    assert not finding["eager_at_fault"]
    assert run_script(tmp_path / finding["repro"]).returncode == 0
