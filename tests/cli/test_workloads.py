"""Cases as users have them: with state, objects, dropout and real sizes."""

import pytest

from conftest import reasons_in, run_script, summary_of, write_case

BACKEND = """
    from torch._dynamo.backends.common import aot_autograd
    aten = torch.ops.aten

    def swap(old, new):
        def compile(graph, inputs):
            for node in graph.graph.nodes:
                if node.target is old:
                    node.target = new
            graph.recompile()
            return graph
        return aot_autograd(fw_compiler=compile)

    torch._dynamo.register_backend(swap(aten.tanh.default, aten.sigmoid.default), name="wrong")
    torch._dynamo.register_backend(swap(aten.sqrt.default, aten.abs.default), name="rootless")
    turned = lambda x: x.relu().t().contiguous().t()
    torch._dynamo.register_backend(swap(aten.relu.default, turned), name="turns")
    at_large_values = lambda x: x.tanh() * (1 + (x.abs().max() > 100))
    torch._dynamo.register_backend(swap(aten.tanh.default, at_large_values), name="picky")
"""
BLOCKS = """
    from torch import nn

    class Block(nn.Module):
        def __init__(self, odd):
            super().__init__()
            self.linear, self.odd = nn.Linear(4, 4), odd

        def forward(self, x):
            y = self.linear(x)
            if self.odd:
                y = {}
            return y.relu()

    torch.manual_seed(0)
    model = nn.Sequential({}Block(False), Block(True), Block(False))

    def program(x):
        return model(x)

    def make_inputs():
        return [({},)]
"""
ODD_LINE = 13
RAMP = "torch.linspace(-1, 1, 12).view(3, 4)"


def check(tmp_path, source, pipelines, *options, **expected):
    case = write_case(tmp_path / "modèle 1.py", source)
    backends = ("--import", write_case(tmp_path / "backends.py", BACKEND))
    words = (case, "--device", "cpu", "--vary", "no", "--pipeline", pipelines, *backends)
    return summary_of("check", tmp_path / "out", *words, *options, **expected)


def whole_results(summary):
    return {x["pipeline"]: (x["status"], x["not_compared"]) for x in summary["cases"]}


def place_of(finding):
    return finding["source"]["line"], finding["source"]["module"]


def test_keywords_objects_dropout_and_inference_mode_are_compared(tmp_path):
    source = """
        import dataclasses
        model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout(), torch.nn.Tanh())

        @dataclasses.dataclass
        class Cache:
            keys: list

        def program(x, scale):
            with torch.inference_mode():
                return x * scale, Cache([model(x)])

        def make_inputs():
            return [{"scale": 2.0, "x": torch.randn(3, 4)}]
    """
    summary = check(tmp_path, source, "decomp,aot_eager,backend:wrong")
    assert set(map(str, whole_results(summary).values())) == {"('compared', [])"}
    (finding,) = summary["findings"]
    assert (finding["id"], finding["source"]["module"]) == ("tanh-value-backend.wrong", "2")


def test_a_training_step_starts_from_the_same_state_and_its_weights_are_compared(tmp_path):
    source = """
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(3, 4, bias=False), torch.nn.BatchNorm1d(4))
        optimizer = torch.optim.Adam(model.parameters(), lr=0.1)

        def program(x):
            optimizer.zero_grad()
            loss = model(x).exp().sum()
            loss.backward()
            optimizer.step()
            return loss.detach()

        def make_inputs():
            return [(torch.arange(15.0).view(5, 3).sin(),)]
    """
    summary = check(tmp_path, source, "aot_eager,backend:rootless")
    assert whole_results(summary)["aot_eager"] == ("compared", [])
    assert [bool(case["findings"]) for case in summary["cases"]] == [False, True]
    assert summary["findings"][0]["op"] == "aten.sqrt.default"


def test_large_weights_that_a_hand_written_step_changes_are_put_back(tmp_path):
    source = """
        model = torch.nn.Linear(300, 300)

        def program(x):
            with torch.no_grad():
                model.weight.mul_(2)
                return model(x)

        def make_inputs():
            return [(torch.ones(300),)]
    """
    summary = check(tmp_path, source, "aot_eager")
    assert (whole_results(summary), summary["findings"]) == ({"aot_eager": ("compared", [])}, [])


def test_a_buffer_that_only_the_compiled_run_changes_has_a_repro(tmp_path):
    source = """
        model = torch.nn.Module()
        model.register_buffer("count", torch.zeros(2))

        def program(x):
            model.count.add_(int(torch.compiler.is_compiling()))
            return x.sin(), x.cos()

        def make_inputs():
            return [(torch.ones(2),)]
    """
    (finding,) = check(tmp_path, source, "aot_eager")["findings"]
    assert run_script(tmp_path / "out" / finding["repro"]).stderr.endswith("MISMATCH\n")


@pytest.mark.parametrize("is_wrong", [False, True])
def test_every_tensor_in_a_wrapper_is_compared(tmp_path, is_wrong):
    source = f"""
        from torch.testing._internal.two_tensor import TwoTensor

        def program(x):
            return x * (3 if {is_wrong} and torch.compiler.is_compiling() else 2)

        def make_inputs():
            return [(TwoTensor(torch.zeros(3), torch.ones(3)),)]
    """
    summary = check(tmp_path, source, "fake,aot_eager")
    assert [x["kind"] for x in summary["findings"]] == ["value"] * is_wrong


def test_a_data_dependent_call_costs_only_itself(tmp_path):
    source = """
        library = torch.library.Library("mine", "DEF")
        library.define("dense(Tensor x) -> Tensor")
        library.impl("dense", lambda x: x.contiguous() * 2, "CPU")
        library.impl("dense", torch.empty_like, "Meta")

        def program(x):
            kept = x[x.sum(1) > 0]
            return torch.ops.mine.dense(kept.t()) if kept.sum() > 0 else x

        def make_inputs():
            return [(torch.ones(3, 4),)]
    """
    summary = check(tmp_path, source, "fake")
    assert whole_results(summary) == {"fake": ("compared", ["refused", "not_importable"])}
    assert [(x["id"], x["source"]["line"]) for x in summary["findings"]] == [
        ("mine.dense-stride", 10)
    ]


def test_a_large_model_is_blamed_by_line_and_its_repro_has_no_weights(tmp_path):
    source = BLOCKS.format("y.tanh()", "nn.Embedding(5_000_000, 4), ", "torch.tensor([3, 5])")
    (finding,) = check(tmp_path, source, "backend:wrong")["findings"]
    assert (finding["op"], finding["ops"]) == ("aten.tanh.default", 1)
    assert place_of(finding) == (ODD_LINE, "2")
    assert finding["workaround"].endswith("y = torch.compiler.disable(lambda: y.tanh())()")
    assert "Embedding" not in (tmp_path / "out" / finding["repro"]).read_text()
    issue = (tmp_path / "out" / finding["issue"]).read_text()
    assert f"modèle 1.py:{ODD_LINE}, in module 2" in issue


def test_a_difference_in_python_is_dynamos_and_has_a_line(tmp_path):
    source = BLOCKS.format("y * 1.01 if torch.compiler.is_compiling() else y", "", RAMP)
    (finding,) = check(tmp_path, source, "aot_eager")["findings"]
    assert (finding["stage"], finding["first_backend"]) == ("Dynamo", "eager")
    assert place_of(finding) == (ODD_LINE, "1")


def test_a_bug_that_needs_the_real_values_has_the_first_line_that_diverges(tmp_path):
    source = BLOCKS.format("y.tanh()", "", "1e5 * " + RAMP)
    (finding,) = check(tmp_path, source, "backend:picky")["findings"]
    assert (finding["op"], finding["first_backend"]) == ("aten.tanh.default", "picky")
    assert place_of(finding) == (ODD_LINE, "1")
    assert "original weights" in (tmp_path / "out" / finding["issue"]).read_text()


def test_a_wrong_gradient_that_no_operator_explains_has_the_last_layer_that_it_spoils(tmp_path):
    line = "y + (y - y.detach()) * torch.compiler.is_compiling()"
    (finding,) = check(tmp_path, BLOCKS.format(line, "", RAMP), "aot_eager")["findings"]
    assert (finding["phase"], finding["source"]["module"]) == ("backward", "1.linear")


@pytest.mark.parametrize(
    ("use", "severity"), [("", "metadata"), (".view(-1).view(4, 3).t()", "error")]
)
def test_a_wrong_stride_ranks_by_what_the_model_does_with_it(tmp_path, use, severity):
    operator = """
    library = torch.library.Library("mine", "DEF")
    library.define("dense(Tensor x) -> Tensor")
    library.impl("dense", lambda x: x.contiguous() * 2, "CPU")
    library.impl("dense", torch.empty_like, "Meta")
    """
    line = f"torch.ops.mine.dense(y.detach().t()){use or '.t()'}"
    summary = check(tmp_path, BLOCKS.format(line, "", RAMP) + operator, "fake,aot_eager")
    (finding,) = summary["findings"]
    assert (finding["id"], finding["severity"]) == ("mine.dense-stride", severity)
    assert (".reshape" in (finding["workaround"] or "")) == bool(use)


def test_the_layout_that_a_backend_gives_a_models_result_is_a_note(tmp_path):
    summary = check(tmp_path, BLOCKS.format("y + 1", "", RAMP), "backend:turns")
    assert summary["findings"] == [] and "unobserved" in reasons_in(summary)


@pytest.mark.parametrize("scale", [1, 2])
def test_a_result_that_attention_drops_is_a_note_and_hides_no_wrong_value(tmp_path, scale):
    source = f"""
        from torch._decomp import decomposition_table as rules
        flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default

        def rule(*args, **kwargs):
            y, sums = flash(*args, **kwargs)
            return y * {scale}, torch.stack([sums + 1] * 4, -1)

        rules[flash] = rule
        model = torch.nn.Linear(4, 4)

        def program(x):
            y = model(x)
            return torch.nn.functional.scaled_dot_product_attention(y, y, y)

        def make_inputs():
            return [(torch.arange(48.0).view(2, 2, 3, 4).sin(),)]
    """
    summary = check(tmp_path, source, "decomp")
    assert bool(summary["findings"]) == (scale != 1)
    assert ("unobserved" in reasons_in(summary)) == (scale == 1)
