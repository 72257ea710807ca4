"""Each of Inductor's kernels, judged on its own inputs, under `watch` and in `check`."""

import json
import shutil
import subprocess
import textwrap

import pytest
from playwright.sync_api import expect, sync_playwright

from conftest import PYTHON, run_script, stridefuzz, summary_of, write_case

MODEL = """
    from torch import nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.up, self.down = nn.LayerNorm(16), nn.Linear(16, 64), nn.Linear(64, 16)

        def forward(self, x):
            h = self.up(self.norm(x))
            h = nn.functional.softplus(h)
            return x + self.down(h)

    torch.manual_seed(0)
    model = nn.Sequential(Block(), nn.Dropout(0.1)).bfloat16()
"""
GUILTY_LINE = 12
# Only the generated C++ is wrong, and by less than one rounding error.
SLIGHT_FAULT = """
    from torch._inductor.codegen import cpp

    for overrides in (cpp.CppOverrides, cpp.CppVecOverrides):
        def slightly_more(x, usual=overrides.log1p):
            return f"({usual(x)}) * decltype({x})(1.005)"

        overrides.log1p = staticmethod(slightly_more)
"""
TRAINING = """
    model.lock = __import__("threading").Lock()
    compiled = torch.compile(model, dynamic=True)
    for rows in (24, 40):
        compiled(torch.randn(rows, 16).bfloat16()).float().square().sum().backward()
    print(model[0].up.weight.grad.float().norm().item())
"""
# Writes, views of what is written to, unstored buffers, data-dependent sizes and folded constants.
AWKWARD = """
    torch._dynamo.config.capture_dynamic_output_shape_ops = True
    torch.manual_seed(0)

    @torch.compile
    def step(cache, total, places, x):
        cache[:, places] = x[:, :2] * 2
        total += x.sum((0, 1))
        y = torch.zeros_like(x)
        y[1:3] += x[:2]
        rows = y[x.sum((1, 2)) > 0].bfloat16()
        rows = rows.masked_fill(rows > 1, 0.3) * torch.full((), 0.1, dtype=torch.bfloat16)
        both = torch.cat([cache.sum(1), y.as_strided((4, 5), (1, 3)).relu()])
        return both.softmax(-1), rows.sum(0)

    x = torch.randn(4, 6, 5, requires_grad=True)
    results = step(torch.randn(4, 6, 5), torch.ones(5), torch.tensor([1, 3]), x)
    sum(y.square().sum() for y in results).backward()
"""
PACKAGE = """
    from torch._inductor import aoti_compile_and_package, aoti_load_package

    x = torch.randn(8, 16)
    exported = torch.export.export(model.eval().float(), (x,))
    print(aoti_load_package(aoti_compile_and_package(exported))(x).shape)
"""


def source_of(*parts):
    return "".join(map(textwrap.dedent, parts))


def watch(script, out):
    done = stridefuzz("watch", "--out", out, "--", PYTHON, script)
    return done, json.loads((out / "summary.json").read_text())


def test_half_a_percent_in_one_kernel_is_put_on_its_line_with_a_cold_or_a_warm_cache(
    tmp_path, monkeypatch
):
    script = write_case(tmp_path / "train.py", source_of(MODEL, SLIGHT_FAULT, TRAINING))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    runs = [watch(script, tmp_path / name) for name in ("cold", "warm")]
    plain = subprocess.run([PYTHON, script], capture_output=True, text=True)
    for done, summary in runs:
        assert (done.returncode, done.stdout) == (1, plain.stdout), done.stderr
        (finding,), (checked,) = summary["findings"], summary["checked"]
        assert (finding["source"]["line"], finding["source"]["module"]) == (GUILTY_LINE, "0")
        assert [x["name"] for x in summary["kernels"] if x["verdict"] == "wrong"] == [
            finding["kernel"]
        ]
        assert {x["phase"] for x in summary["kernels"]} == {"forward", "backward"}
        assert checked["steps"] == 2 and checked["checked_kernels"] >= checked["kernels"] - 2
    assert (
        runs[0][1]["checked"][0]["checked_kernels"] == runs[1][1]["checked"][0]["checked_kernels"]
    )
    assert not any(
        b"stridefuzz_probe" in x.read_bytes()
        for x in (tmp_path / "cache").rglob("*")
        if x.is_file()
    )

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "cold" / "report.html").as_uri())
        expect(page.locator("#kernels circle")).to_have_count(len(summary["kernels"]))
        expect(page.locator("#kernels circle.wrong title")).to_contain_text(
            f"train.py:{GUILTY_LINE}"
        )
        expect(page.locator("#kernels p")).to_contain_text(" of 2 steps")


@pytest.mark.parametrize("factor", [1, 1.02])
def test_random_numbers_for_a_transposed_tensor_neither_make_nor_hide_an_error(tmp_path, factor):
    source = f"""
        def spoil(graph):
            for node in graph.find_nodes(op="call_function", target=torch.ops.aten.mul.Tensor):
                if node.args[1] == 3:
                    node.update_arg(1, 3 * {factor})

        torch._inductor.config.post_grad_custom_post_pass = spoil
        dropout = torch.nn.functional.dropout

        def by_memory(x):
            return (dropout(x.mT) + torch.empty_like(x.mT).uniform_()) * 3

        def by_index(x):
            return x.mT * torch.empty_like(x.mT).bernoulli_(0.7) * 3

        def by_both(x):
            return dropout(x.mT) * torch.empty_like(x.mT).bernoulli_(0.7) * 3

        for step in (by_memory, by_index, by_both):
            step.lock = __import__("threading").Lock()  # So no time goes to minimising it.
            torch.compile(step)(torch.randn(4, 8, 16))
    """
    script = write_case(tmp_path / "step.py", source_of("import torch._inductor.config\n", source))
    done, summary = watch(script, tmp_path / "out")
    assert [len(x["findings"]) for x in summary["cases"]] == [int(factor != 1)] * 3, done.stderr
    assert [x.split()[3] for x in summary["inconclusive"]] == ["by_both"] * (factor == 1)


def test_awkward_healthy_code_is_all_rounding(tmp_path):
    done, summary = watch(write_case(tmp_path / "step.py", AWKWARD), tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert [x["not_compared"] for x in summary["cases"]] == [[]]
    assert "an error of" in done.stderr and summary["checked"][0]["checked_kernels"] >= 3


def test_check_finds_what_a_models_ends_hide_and_its_repro_passes_without_the_fault(
    tmp_path, monkeypatch
):
    case = """
        def program(x):
            with torch.no_grad():
                return model[0](x)

        def make_inputs():
            return [(torch.linspace(-2, 2, 384).view(24, 16).sin().bfloat16(),)]
    """
    file = write_case(tmp_path / "case.py", source_of(MODEL, SLIGHT_FAULT, case))
    summary = summary_of("check", tmp_path / "out", file, "--pipeline", "inductor", "--vary", "no")
    (finding,) = summary["findings"]
    assert finding["source"]["line"] == GUILTY_LINE and finding["kernel"]
    assert "torch.compiler.disable" in finding["workaround"]
    repro = tmp_path / "out" / finding["repro"]
    repro.write_text(repro.read_text().replace("(1.005)", "(1)"))
    monkeypatch.setenv("TORCHINDUCTOR_FX_GRAPH_CACHE", "0")
    assert run_script(repro).returncode == 0


def test_a_package_that_the_script_builds_is_compared(tmp_path):
    script = write_case(tmp_path / "build.py", source_of(MODEL, SLIGHT_FAULT, PACKAGE))
    done, summary = watch(script, tmp_path / "out")
    assert done.stdout == "torch.Size([8, 16])\n"
    assert [(x["pipeline"], x["kind"]) for x in summary["findings"]] == [("aoti", "value")]


def test_a_packages_calls_with_other_weights_are_counted(tmp_path):
    later = """
        loaded = aoti_load_package(aoti_compile_and_package(exported))
        with torch.no_grad():
            model[0].up.weight += 1
        loaded(x)
    """
    package = PACKAGE.rpartition("    print(")[0]
    script = write_case(tmp_path / "build.py", source_of(MODEL, package, later))
    done, summary = watch(script, tmp_path / "out")
    assert done.returncode == 0 and "may no longer equal" in done.stderr
    assert [x["not_compared"] for x in summary["cases"]] == [["unchecked"]]


def test_a_kernel_that_loses_a_nan_and_a_stale_cache_are_found(tmp_path, monkeypatch):
    script = """
        import os
        from torch._inductor.codegen import cpp

        if os.environ.get("FAULT"):
            cpp.CppVecOverrides.log = staticmethod(lambda x: f"({x}).abs().log()")
        torch.compile(lambda x: x.log())(torch.linspace(-1, 9, 64))
    """
    script = write_case(tmp_path / "log.py", script)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("FAULT", "1")
    done, summary = watch(script, tmp_path / "wrong")
    assert [x["verdict"] for x in summary["kernels"]] == ["wrong"], done.stderr
    # The compiler is mended, but the script still gets the wrong kernel from its cache.
    monkeypatch.delenv("FAULT")
    done, summary = watch(script, tmp_path / "stale")
    assert [x["verdict"] for x in summary["kernels"]] == ["rounding"], done.stderr
    assert [x["kind"] for x in summary["findings"]] == ["value"]


def test_triton_kernels_are_judged_on_the_simulated_gpu(tmp_path):
    case = """
        from torch._inductor.codegen.triton import TritonKernelOverrides as overrides

        def slightly_more(x, usual=overrides.log1p):
            return f"({usual(x)}) * 1.005"

        overrides.log1p = staticmethod(slightly_more)
        model = model[0]

        def program(x):
            return model(x)

        def make_inputs():
            return [(torch.linspace(-2, 2, 384).view(24, 16).sin().bfloat16(),)]
    """
    file = write_case(tmp_path / "case.py", source_of(MODEL, case))
    summary = summary_of("check", tmp_path / "out", file, "--pipeline", "triton", "--vary", "no")
    (finding,) = summary["findings"]
    assert finding["source"]["line"] == GUILTY_LINE and finding["kernel"].startswith("triton_poi")
    assert finding["simulated"]
    assert {x["phase"] for x in summary["kernels"] if x["verdict"] == "rounding"} == {
        "forward",
        "backward",
    }


def test_a_bias_that_a_gpu_adds_to_a_rounded_convolution_is_rounding(tmp_path):
    case = """
        torch.manual_seed(0)
        model = torch.nn.Conv2d(16, 12, 3).bfloat16()
        torch.nn.init.normal_(model.bias)

        def program(x):
            return model(x)

        def make_inputs():
            return [(torch.randn(4, 16, 8, 8).bfloat16(),)]
    """
    file = write_case(tmp_path / "case.py", source_of(case))
    summary = summary_of("check", tmp_path / "out", file, "--pipeline", "triton", "--vary", "no")
    assert not summary["findings"]
    adding = [x for x in summary["kernels"] if x["name"].startswith("triton_poi_fused_convolution")]
    assert {x["verdict"] for x in adding} == {"rounding"} and max(x["error"] for x in adding) > 0


def test_a_kernel_that_inlines_what_another_has_stored_need_not_round_it(tmp_path):
    case = """
        from torch.nn import functional as F

        model = torch.nn.Linear(2, 2)  # Only a model is judged kernel by kernel.

        def program(weight, bias, x):
            y = F.gelu(F.group_norm(x, 1, weight, bias), approximate="tanh")
            pooled = F.avg_pool2d(y, model.in_features)
            return torch.cat([F.interpolate(pooled, [6, 8]), y], 1)

        def make_inputs():
            torch.manual_seed(0)
            return [tuple(torch.randn(x).bfloat16() for x in (8, 8, (4, 8, 6, 8)))]
    """
    options = ("--pipeline", "triton", "--vary", "no", "--option", "simulator.early=True")
    file = write_case(tmp_path / "case.py", source_of(case))
    summary = summary_of("check", tmp_path / "out", file, *options)
    assert not summary["findings"]
    (pooling,) = (x for x in summary["kernels"] if "avg_pool2d_gelu" in x["name"])
    assert pooling["verdict"] == "rounding" and pooling["error"] > 0


def test_a_view_of_a_scatter_is_judged_only_after_the_kernel_that_scatters(tmp_path):
    case = """
        torch.manual_seed(0)
        model = torch.nn.Linear(24, 8)

        def program(x, index, rows):
            with torch.autocast("cpu", torch.bfloat16):
                return model(x).softmax(-1), x.index_add(0, index, rows).view(3, 17, 24)

        def make_inputs():
            return [(torch.randn(51, 24), torch.randint(51, (51,)), torch.randn(51, 24))]
    """
    file = write_case(tmp_path / "case.py", source_of(case))
    summary = summary_of("check", tmp_path / "out", file, "--pipeline", "inductor", "--vary", "no")
    assert not summary["findings"]
    scattering = [x["verdict"] for x in summary["kernels"] if "index_add" in x["name"]]
    assert scattering == ["rounding", "rounding"]


def test_an_operand_that_is_stored_only_for_attention_is_judged_on_its_own(
    tmp_path, patched_python
):
    python = patched_python(
        """
        from torch._inductor import lowering

        add, mul = lowering.lowerings[aten.add.Tensor], lowering.lowerings[aten.mul.Tensor]
        lowering.lowerings[aten.add.Tensor] = lambda *x, **y: mul(add(*x, **y), 1.005)
        """
    )
    case = """
        torch.manual_seed(0)
        model = torch.nn.Linear(16, 16, bias=False).bfloat16()

        @torch.no_grad()
        def program(x, v, shift):
            q = (model(x).mT + shift).unflatten(1, (2, 8)).mT
            return torch.nn.functional.scaled_dot_product_attention(q, v / 1000, v)

        def make_inputs():
            shapes = (4, 16, 16), (4, 2, 16, 8), (16, 16)
            return [tuple(torch.randn(x).bfloat16() for x in shapes)]
    """
    file = write_case(tmp_path / "case.py", source_of(case))
    options = ("--pipeline", "inductor", "--vary", "no")
    assert not summary_of("check", tmp_path / "healthy", file, *options)["findings"]
    (finding,) = summary_of("check", tmp_path / "out", file, *options, "--python", python)[
        "findings"
    ]
    assert finding["kernel"].startswith("cpp_fused")
