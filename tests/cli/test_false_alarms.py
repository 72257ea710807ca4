"""Each decomposition here differs from eager, and is as right as eager is."""

import pytest

from conftest import ROOT, rule, stridefuzz, summary_of, write_case, write_program

AS_RIGHT = "".join(
    [
        rule("x.flatten().flip(0).cumsum(0)[-1].clone()", "sum"),
        rule("(x.exp() - 1)", "expm1"),
        rule("x.numel() - 1 - x.flatten().flip(0).argmax()", "argmax"),
        rule("x * (1 + 2**-23)", "abs"),
        rule("torch.rand_like(x)", "bernoulli"),
        rule("x.index_put([i[0].flip(0)], v.flip(0))", "index_put", "x, i, v"),
    ]
)
PROGRAMS = {
    "reassociated": "y = aten.sum.default(large)",
    "cancelling": "t = aten.mul.Tensor(x, 1e-03)\ny = aten.expm1.default(t)",
    "tied": "t = aten.sign.default(x)\ny = aten.argmax.default(t)",
    "on_an_edge": "t = aten.abs.default(positive)\ny = aten.gt.Tensor(t, positive)",
    "random": "t = aten.sigmoid.default(x)\ny = aten.bernoulli.default(t)",
    "same_index": "y = aten.index_put.default(positive, [index], x)",
}
INPUTS = """
input x: float32[64]
input positive: float32[64] positive
input large: float32[100000]
input index: int64[64] below=4
"""
OVERLAPPING = """
    def program(x):
        x[2::2].add_(x[:4:2])
        return x * 2

    def make_inputs():
        return [(torch.ones(6),)]
"""


def replay(tmp_path, python, programs):
    for name, calls in programs.items():
        write_program(tmp_path / f"{name}.sfz", f"{INPUTS}{calls}\noutput y\n")
    options = ("--pipeline", "decomp", "--device", "cpu", "--python", python)
    return stridefuzz("replay", tmp_path, *options)


def test_what_has_no_one_right_value_is_no_finding(tmp_path, patched_python):
    done = replay(tmp_path, patched_python(AS_RIGHT), PROGRAMS)
    assert done.stdout.endswith("ok: 2, skipped: 4\n"), done.stdout


def test_tolerance_does_not_buy_that(tmp_path, patched_python):
    one_element = rule("x.tanh().index_fill(0, torch.tensor([77777]), 0.5)")
    no_nan = rule("torch.where(x < 0, -torch.inf, x.log())", "log")
    python = patched_python(one_element + no_nan + rule("x.cos() * 1.01", "cos"))
    programs = {
        "one": "y = aten.tanh.default(large)\nexpect tanh-value",
        "not_a_number": "y = aten.log.default(x)\nexpect log-value",
        "percent": "y = aten.cos.default(x)\nexpect cos-value",
        "after_infinite_padding": "image = aten.view.default(x, [1, 8, 8])\n"
        "t = aten.max_pool2d.default(image, [3], [2], [1])\n"
        "y = aten.cos.default(t)\nexpect cos-value",
    }
    assert replay(tmp_path, python, programs).stdout.endswith("still fails: 4\n")


NEARLY_CONSTANT = """
    input x: float32[2, 10, 1, 1, 1] positive
    t = aten.upsample_trilinear3d.vec(x, [40, 1, 62], False, None)
    i = aten.argmin.default(t, 2)
"""
SCORES = """
    input x: bfloat16[512, 16] positive
    input z: bfloat16[512, 16] positive
    p = aten.mul.Tensor(x, z)
    t = aten.add.Tensor(p, 8)
"""
RANKED = "v, i = aten.sort.stable(t, stable=True)\ny = aten.eq.Scalar(i, 3)"


@pytest.mark.parametrize(
    "pipeline, calls",
    [
        ("aot_eager", NEARLY_CONSTANT + "y = aten.clip.default(i, 0, 1)"),
        ("aot_eager", NEARLY_CONSTANT + "y = aten.eq.Scalar(i, 0)"),
        ("inductor", SCORES + "i = aten.argmax.default(t, 1)\ny = aten.one_hot.default(i, 16)"),
        ("inductor", SCORES + RANKED),
        ("inductor", SCORES.replace("512", "30000") + RANKED),
    ],
    ids=["clipped", "first", "one_hot", "ranked", "many_ranked"],
)
def test_a_choice_among_many_near_ties_is_no_finding(tmp_path, pipeline, calls):
    path = write_program(tmp_path / "ties.sfz", f"{calls}\noutput y")
    options = ("--pipeline", pipeline, "--shapes", "static", "--device", "cpu")
    said = stridefuzz("replay", path, *options).stdout
    assert said.startswith(("ok", "skipped")) and "rounding alone" in said, said


def test_a_finding_is_not_fixed_while_some_elements_cannot_be_judged(tmp_path):
    calls = "i = aten.argmax.default(t, 1)\noutput i\nexpect argmax-value in inductor"
    done = stridefuzz(
        "replay", write_program(tmp_path / "a.sfz", SCORES + calls), "--device", "cpu"
    )
    assert done.returncode == 4 and "not tried: argmax-value" in done.stdout, done.stdout


def test_what_a_long_sum_of_equal_terms_leaves_of_a_gradient_is_no_finding(tmp_path):
    statements = """
        input x: float32[2, 8, 2500] order=[0, 2, 1] requires_grad
        y = aten.instance_norm.default(x, None, None, None, None, True, 0.1, 1e-05, False)
        output y tangent step=[1, 1, 0]
    """
    options = ("--pipeline", "inductor", "--shapes", "static", "--device", "cpu")
    said = stridefuzz("replay", write_program(tmp_path / "sum.sfz", statements), *options).stdout
    assert said.startswith(("ok", "skipped")) and "rounding alone" in said, said


@pytest.mark.parametrize(("factor", "verdict"), [(1, "ok"), (1.001, "regressed")])
def test_only_the_weights_that_a_rounded_logsumexp_loses_are_excused(
    tmp_path, patched_python, factor, verdict
):
    python = patched_python(f"""
        from torch._dynamo.backends.common import aot_autograd
        def by_logsumexp(graph, inputs):
            for node in graph.graph.find_nodes(op="call_function", target=aten._softmax.default):
                node.target = lambda x, dim, _: (x - x.logsumexp(dim, True)).exp() * {factor}
            graph.recompile()
            return graph
        torch._dynamo.register_backend(aot_autograd(fw_compiler=by_logsumexp), "fused")
    """)
    statements = """
        input a: float32[4, 1] among=[5000.0] requires_grad
        input b: float32[4, 1] among=[4990.0]
        x = aten.cat.default([a, b], 1)
        y = aten._softmax.default(x, 1, False)
        z = aten.slice.Tensor(y, 1, 0, 1, 1)
        output z
    """
    options = ("--pipeline", "backend:fused", "--shapes", "static", "--python", python)
    said = stridefuzz("replay", write_program(tmp_path / "p.sfz", statements), *options).stdout
    assert said.startswith(verdict), said


OPEN_RESULTS = {
    "cancelling_sum": """
        option cpp.simdlen=1
        input x: float32[4, 1024] among=[-0.59, 1.43, -1.1, 2.54, -1.09, -1.76, 1.73, -2.3, 0.85, \
            -2.21, 1.93, 0.51]
        y = aten.mean.dim(x, [0, 1], True)
    """,
    "residue_as_truth": """
        input x: float32[2, 2] step=[0, 1]
        input w: float32[2]
        input b: float32[2]
        input zeros: float32[2] among=[0.0]
        t, m, s = aten._native_batch_norm_legit.no_stats(x, w, b, True, 0.1, 1e-05)
        u, n, r = aten._native_batch_norm_legit.no_stats(t, w, zeros, True, 0.1, 1e-05)
        y = aten.all.dim(u, 1)
    """,
    "overflow_before_zero": """
        input x: float32[2, 6, 3] among=[-9e18, 9e18, 8e18, 0, 1]
        y = aten.prod.default(x)
    """,
    "bits_of_nan": """
        input x: bfloat16[5, 12] among=[float("nan")]
        t = aten.mul.Tensor(x, 2)
        u = aten.view.dtype(t, torch.int16)
        y = aten.mul.Tensor(u, 3)
    """,
}


@pytest.mark.parametrize("name", OPEN_RESULTS)
def test_what_another_order_or_formula_may_change_is_no_finding(tmp_path, name):
    path = write_program(tmp_path / "p.sfz", OPEN_RESULTS[name] + "output y")
    options = ("--pipeline", "decomp,inductor", "--shapes", "static", "--device", "cpu")
    said = stridefuzz("replay", path, *options).stdout
    assert said.startswith(("ok", "skipped")), said


def test_the_mean_of_a_batch_norm_has_rounding_errors_beside_running_statistics_too(tmp_path):
    among = "[-2.04, -1.73, -1.97, -0.79, -2.56, -2.14, -2.29, -1.23, -1.89, -1.28, -1.28, -2.79]"
    statements = f"""
        input x0: float32[4, 16, 7, 7] among={among} requires_grad
        input x1: float32[4] requires_grad
        input x2: float32[4] requires_grad
        input x3: float32[4]
        input x4: float32[4] among=[1.0, 1.0, 1.0, 1.0, 1.0, 2.0, -1.0]
        v0 = aten.pixel_shuffle.default(x0, 2)
        v1 = aten.batch_norm.default(v0, x1, x2, x3, x4, True, 0.1, 1e-05, True)
        output v1 tangent step=[1, 1, 1, 0]
    """
    options = ("--pipeline", "inductor", "--shapes", "static", "--device", "cpu")
    said = stridefuzz("replay", write_program(tmp_path / "p.sfz", statements), *options).stdout
    assert said.startswith(("ok", "skipped")), said


def test_one_name_for_several_results_is_invalid(tmp_path, patched_python):
    python = patched_python("""
        from torch._decomp import decomposition_table as rules
        rules[aten.max.dim] = lambda x, dim: (x.amax(dim), x.argmax(dim) + 1)
    """)
    statements = "input x: float32[2, 3]\ny = aten.max.dim(x, 0)\noutput y"
    options = ("--pipeline", "decomp", "--python", python)
    said = stridefuzz("replay", write_program(tmp_path / "pair.sfz", statements), *options).stdout
    assert said.startswith("invalid") and "each needs a name" in said, said


def test_a_wrong_choice_beside_near_ties_is_found(tmp_path, patched_python):
    python = patched_python("""
        from torch._dynamo.backends.common import aot_autograd
        def blind_to_last(graph, inputs):
            for node in graph.graph.find_nodes(op="call_function", target=aten.argmax.default):
                node.target = lambda x, dim: x[:, :-1].argmax(dim)
            graph.recompile()
            return graph
        torch._dynamo.register_backend(aot_autograd(fw_compiler=blind_to_last), "blind")
    """)
    calls = "i = aten.argmax.default(t, 1)\ny = aten.one_hot.default(i, 16)\noutput y"
    path = write_program(tmp_path / "wrong.sfz", SCORES + calls)
    options = ("--pipeline", "backend:blind", "--shapes", "static", "--device", "cpu")
    said = stridefuzz("replay", path, *options, "--python", python).stdout
    assert said.startswith("regressed") and "argmax-value" in said, said


def test_a_gradient_that_autograd_keeps_no_storage_for_crashes_no_mode(tmp_path):
    calls = "t = aten.rsqrt.default(x)\ny = aten.sgn.default(t)\noutput y tangent"
    path = write_program(
        tmp_path / "zeros.sfz", f"input x: float32[2] positive requires_grad\n{calls}"
    )
    assert stridefuzz("replay", path, "--pipeline", "decomp,relayout").stdout.startswith("ok")


def test_export_is_not_held_to_statistics_that_share_storage(tmp_path):
    statements = """
        input mean: float32[2]
        input variance: float32[2] positive
        input same: float32[2] strides=[1] shares=variance
        input x: float32[3, 2]
        y, m, r = aten._native_batch_norm_legit.default(x, None, None, mean, variance, True, 0.1, 1)
        z = aten.neg.default(same)
        output y
        output z
    """
    path = write_program(tmp_path / "shared.sfz", statements)
    assert "export refuses" in stridefuzz("replay", path, "--pipeline", "export").stdout


@pytest.mark.parametrize("source", ["alias", "abs"])
def test_a_view_of_a_batch_norms_statistics_may_be_a_copy(tmp_path, source):
    statements = f"""
        input mean: float32[2]
        input given: float32[2] positive
        input x: float32[3, 2]
        var = aten.{source}.default(given)
        y, m, r = aten._native_batch_norm_legit.default(x, None, None, mean, var, False, 0.1, 1)
        z = aten.alias.default(var)
        output y
        output z
        output var
    """
    path = write_program(tmp_path / "view.sfz", statements)
    assert stridefuzz("replay", path, "--pipeline", "functionalize").stdout.startswith("ok")


def test_what_is_computed_from_those_statistics_is_still_judged(tmp_path, patched_python):
    python = patched_python("""
        real = torch.func.functionalize
        spread = lambda x: x.repeat_interleave(2)[::2]
        def functionalize(program):
            def wrong(*inputs):
                results = real(program)(*inputs)
                return (results[0], spread(results[1])) if len(inputs) == 3 else results
            return wrong
        torch.func.functionalize = functionalize
    """)
    statements = """
        input mean: float32[2]
        input var: float32[2] positive
        input x: float32[3, 2]
        y, m, r = aten._native_batch_norm_legit.default(x, None, None, mean, var, False, 0.1, 1)
        z = aten.neg.default(var)
        output y
        output z
    """
    path = write_program(tmp_path / "computed.sfz", statements)
    done = stridefuzz("replay", path, "--pipeline", "functionalize", "--python", python)
    assert done.stdout.startswith("regressed") and "-stride-functionalize" in done.stdout


def test_a_write_to_overlapping_memory_is_not_judged(tmp_path):
    case = write_case(tmp_path / "overlap.py", OVERLAPPING)
    summary = summary_of(
        "check", tmp_path / "out", case, "--pipeline", "aot_eager", inconclusive=True
    )
    assert (summary["findings"], summary["cases"][0]["status"]) == ([], "unrepeatable")


def test_only_a_derivative_that_eager_lacks_too_is_excused(tmp_path, patched_python):
    python = patched_python("""
        aten.tanh.default.py_impl(torch._C.DispatchKey.Autograd)(lambda x: x.heaviside(x))
    """)
    step = "y = aten.heaviside.default(x, x)\noutput y\n"
    for name, calls in {
        "forward": step,
        "beside": "z = aten.sin.default(x)\n" + step + "output z tangent\n",
        "planted": "y = aten.tanh.default(x)\noutput y tangent\n",
    }.items():
        write_program(tmp_path / f"{name}.sfz", "input x: float32[3] requires_grad\n" + calls)
    options = ("--pipeline", "aot_eager", "--shapes", "static", "--python", python)
    done = stridefuzz("replay", tmp_path, *options)
    assert done.stdout.endswith("regressed: 1, skipped: 2\n"), done.stdout
    assert "new: tanh-" in done.stdout


def test_rounding_that_inductors_own_formulas_magnify_is_no_finding():
    options = ("--pipeline", "inductor", "--shapes", "static", "--device", "cpu")
    done = stridefuzz("replay", ROOT / "tests" / "cli" / "rounding", *options)
    assert done.stdout.endswith("ok: 1, skipped: 1\n"), done.stdout  # The norm's is `unstable`.


def test_the_references_give_a_kernel_no_out_tensor_that_it_could_overrun(tmp_path, patched_python):
    python = patched_python("""
        import os

        def overrunning(x, diagonal=0, *, out):
            has_room = out.untyped_storage().nbytes() > out.numel() * out.element_size()
            if not has_room and not out.is_contiguous():
                os._exit(1)
            return out.copy_(x * (1 if out.is_contiguous() else 1.01))

        overriding = torch.library.Library("aten", "IMPL")
        overriding.impl("triu.out", overrunning, "CPU")
    """)
    program = """
        input x: float32[3, 4]
        input out: float32[3, 4] strides=[1, 3] storage=200
        y = aten.triu.out(x, out=out)
        output y
    """
    file = write_program(tmp_path / "overrun.sfz", program)
    done = stridefuzz("replay", file, "--pipeline", "relayout", "--python", python)
    assert "new: triu.out-value-strided" in done.stdout and "not compared" not in done.stdout
