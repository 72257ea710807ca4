"""issue.md: its title, its short script, and its label."""

import re

import pytest

from conftest import campaign, rule, run_script, summary_of, write_case

MISREAD = """
    library = torch.library.Library("aten", "IMPL")
    library.impl("trace", lambda x: x.as_strided([min(x.shape)], [x.size(1) + 1]).sum(), "CPU")
"""


def script_in(issue, folder):
    (text,) = re.findall(r"```python\n(.*?)```", issue, re.DOTALL)
    assert len(text.splitlines()) <= 25, text
    (folder / "script.py").write_text(text)
    return folder / "script.py"


def test_an_eager_bug_needs_no_dispatch_mode(tmp_path, patched_python):
    python = patched_python(MISREAD)
    options = ("--pipeline", "relayout", "--ops", "aten.trace.default", "--forward-only")
    summary = campaign(
        tmp_path / "out", "--python", python, *options, "--programs", 60, "--max-findings", 1
    )
    (finding,) = summary["findings"]
    assert (
        finding["title"] == "trace: eager mode gives wrong values if an operand is not contiguous"
    )
    assert (finding["priority"], finding["reach"]) == ("high", "eager")
    issue = (tmp_path / "out" / finding["issue"]).read_text()
    assert "topic: fuzzer" in issue and "AI_POLICY.md" in issue and "DispatchMode" not in issue
    script = script_in(issue, tmp_path)
    assert "are not close" in run_script(script, python).stderr
    assert run_script(script).returncode == 0


@pytest.mark.parametrize(
    ("wrong", "seen"),
    [
        ("x.sin()", "AssertionError: Tensor-likes are not close"),
        ("torch.sigmoid(2 * x).mul(2).sub(1).contiguous()", "AssertionError: (("),
        ("x.no_such_method()", "no_such_method"),
    ],
)
def test_the_script_fails_with_the_bug_and_passes_without(tmp_path, patched_python, wrong, seen):
    python = patched_python(rule(wrong))
    source = """
        def program(x):
            return x.tanh()
        def make_inputs():
            return [(torch.randn(3, 4).t(),)]
    """
    case = write_case(tmp_path / "case.py", source)
    summary = summary_of(
        "check", tmp_path / "out", case, "--python", python, "--pipeline", "decomp"
    )
    (finding,) = summary["findings"]
    issue = (tmp_path / "out" / finding["issue"]).read_text()
    assert "topic: fuzzer" not in issue
    script = script_in(issue, tmp_path)
    failed = run_script(script, python)
    assert failed.returncode == 1
    assert finding["witness"] or seen in failed.stderr
    assert run_script(script).returncode == 0


def test_a_wrong_gradient_after_a_write_is_blamed_on_the_write(tmp_path):
    # Its backward reads the buffer when it runs, as one that computes from it again does.
    backend = """
        class Late(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, factor, buffer):
                ctx.buffer = buffer
                return x * factor
            @staticmethod
            def backward(ctx, gradient):
                return gradient * ctx.buffer.sin(), None, None

        @torch._dynamo.register_backend
        def late(graph, inputs):
            def is_call(node, name):
                return str(getattr(node, "target", "")).startswith(name)
            for node in graph.graph.nodes:
                factor = next((x for x in node.args if is_call(x, "aten.sin")), None)
                if is_call(node, "aten.mul.Tensor") and factor and len(node.all_input_nodes) == 2:
                    (other,) = set(node.args) - {factor}
                    node.target, node.args = apply, (other, factor, factor.args[0])
            graph.recompile()
            return graph

        def apply(x, factor, buffer):
            return x * factor if buffer.requires_grad else Late.apply(x, factor, buffer)
    """
    source = """
        def program(x, gain):
            y = x * gain.sin()
            gain.mul_(0.5)
            return y
        def make_inputs():
            return [(torch.randn(4, 6, requires_grad=True), torch.rand(4, 6) + 1)]
    """
    case = write_case(tmp_path / "case.py", source)
    options = ("--import", write_case(tmp_path / "late.py", backend), "--pipeline", "backend:late")
    (finding,) = summary_of("check", tmp_path / "out", case, *options)["findings"]
    assert finding["id"].startswith("saved_tensor-value")
    assert finding["source"]["line"] == 5
    assert finding["title"].endswith("gives a wrong gradient")


def test_inputs_that_share_storage_get_default_tolerances_and_a_baseline(tmp_path):
    backend = """
        @torch._dynamo.register_backend
        def unsharing(graph, _):
            return lambda first, *others: graph(first, *(x.clone() for x in others))
    """
    case = """
        def program(x, y):
            x.mul_(3)
            return y + 1

        def make_inputs():
            x = torch.randn(6)
            return [(x, x[2:4])]
    """
    plugin = write_case(tmp_path / "plugin.py", backend)
    options = ("--import", plugin, "--pipeline", "backend:unsharing", "--shapes", "static")
    summary = summary_of("check", tmp_path / "out", write_case(tmp_path / "c.py", case), *options)
    (finding,) = summary["findings"]
    repro = (tmp_path / "out" / finding["repro"]).read_text()
    assert finding["program"] and "in_float64" in repro and "atol" not in repro
