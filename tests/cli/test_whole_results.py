"""All that a caller can see is compared, and to the precision of its dtype."""

from conftest import (
    kinds_by_case,
    reasons_in,
    rule,
    run_script,
    stridefuzz,
    summary_of,
    write_case,
    write_program,
)

STATIC = ("--shapes", "static", "--device", "cpu", "--vary", "no")
# In each case, `wrong` is true only when it is compiled.
CASE = """
import dataclasses

@dataclasses.dataclass
class Result:
    y: torch.Tensor
    count: int

table = torch.nn.Embedding(2000, 64).requires_grad_(False)
table.register_buffer("large", torch.ones(1 << 17))

def program(x, w):
    wrong = torch.compiler.is_compiling()
    {}

def make_inputs():
    return [(torch.randn(3), torch.randn(3, requires_grad=True))]
"""
WRONG = {
    "none": ("return x.sin(), None if wrong else x.cos()", "structure"),
    "missing": ("return [x.sin(), x.cos()][: 2 - wrong]", "structure"),
    "key": ("return {'ab'[wrong]: x.sin()}", "structure"),
    "field": ("return Result(x.sin(), 1 + wrong)", "value"),
    "meta": ("return x.sin().to('meta' if wrong else 'cpu')", "device"),
    "attached": ("return w.sin() if wrong else w.sin().detach()", "requires_grad"),
    "gradient": ("w.grad = x * (2 + wrong); return x.sin()", "value"),
    "stray_gradient": ("w.grad = x + 0 if wrong else None; return x.sin()", "value"),
    "weight": ("table.weight[-1, -1].add_(wrong); return x.sin()", "value"),
    "buffer": ("table.large[-1].mul_(1 + wrong); return x.sin()", "value"),
}
# It is last, so it would also show what the runs before it have left.
HEALTHY = "(w * x).sum().backward(); return Result(table(x.long().abs()), 2), w.grad, 'ok', None"


def test_each_part_of_a_result_and_of_the_state_is_compared(tmp_path):
    bodies = {**{name: body for name, (body, _) in WRONG.items()}, "healthy": HEALTHY}
    cases = [write_case(tmp_path / f"{x}.py", CASE.format(body)) for x, body in bodies.items()]
    summary = summary_of("check", tmp_path / "out", *cases, "--pipeline", "backend:eager", *STATIC)
    expected = {name: {kind} for name, (_, kind) in WRONG.items()}
    assert kinds_by_case(summary) == {**expected, "healthy": set()}
    (none,) = (x for x in summary["findings"] if x["id"].endswith("-none"))
    assert (none["expected"], none["actual"]) == ("int", "None")  # Of the minimised case.
    assert run_script(tmp_path / "out" / none["repro"]).stderr.endswith("MISMATCH\n")


def test_random_numbers_that_repeat_hide_no_error(tmp_path):
    source = """
        import random, numpy
        own = torch.Generator()

        @torch.library.custom_op("mine::jitter", mutates_args=())
        def jitter(x: torch.Tensor) -> torch.Tensor:
            return x + torch.randn_like(x) + random.random() + numpy.random.rand()

        jitter.register_fake(torch.empty_like)

        def program(x):
            return ({}) * ({} if torch.compiler.is_compiling() else 1)

        def make_inputs():
            return [(torch.randn(64),)]
    """
    draws = {
        "generator": "x + torch.randn(64, generator=own.manual_seed(0))",
        "operator": "jitter(jitter(x))",
    }
    factors = {"wrong": 1.05, "rounded": 1 + 2**-22}
    cases = [
        write_case(tmp_path / f"{name}_{how}.py", source.format(draw, factor))
        for name, draw in draws.items()
        for how, factor in factors.items()
    ]
    summary = summary_of("check", tmp_path / "out", *cases, "--pipeline", "backend:eager", *STATIC)
    assert kinds_by_case(summary) == {
        x.stem: {"value"} if x.stem.endswith("wrong") else set() for x in cases
    }


def test_a_generator_that_only_an_operator_knows_of_widens_no_tolerance(tmp_path):
    source = """
        own = torch.Generator()

        @torch.library.custom_op("mine::jitter", mutates_args=())
        def jitter(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            return x + torch.randn(64, generator=own), x.sin()

        jitter.register_fake(lambda x: (torch.empty_like(x), torch.empty_like(x)))
        reseed = torch.compiler.disable(lambda: own.manual_seed(0))

        def program(x):
            reseed()
            return jitter(x)[{}] * ({} if torch.compiler.is_compiling() else 1)

        def make_inputs():
            return [(torch.randn(64),)]
    """
    for result, factor, code in [(0, 1.05, 4), (0, 1 + 2**-22, 0), (1, 1.05, 1)]:
        case = write_case(tmp_path / "case.py", source.format(result, factor))
        options = ("--pipeline", "backend:eager", *STATIC, "--out", tmp_path / f"out{code}")
        assert stridefuzz("check", case, *options).returncode == code


def test_the_tolerance_follows_the_dtype_and_the_element(tmp_path, patched_python):
    python = patched_python(
        rule("x.float().cos().to(x.dtype)", "cos")
        + rule("x.sin() * 1.00005", "sin")
        + rule("x.exp().where(x > -15, 0)", "exp")
    )
    sources = {
        "double": ("x.cos()", "torch.linspace(-1, 1, 12, dtype=torch.float64)"),
        "single": ("x.sin()", "torch.linspace(1, 2, 12)"),
        "tiny": ("x.exp()", "torch.tensor([-0.1, -0.2, -0.3, -20.0])"),
        "many_tiny": ("x.exp()", "torch.linspace(-18, 0, 50_000)"),
        "widened": ("x.cos().double() * 3", "torch.linspace(-1, 1, 12)"),
    }
    source = "def program(x):\n    return {}\n\ndef make_inputs():\n    return [({},)]\n"
    cases = [write_case(tmp_path / f"{x}.py", source.format(*y)) for x, y in sources.items()]
    options = ("--pipeline", "decomp", "--python", python, *STATIC)
    summary = summary_of("check", tmp_path / "out", *cases, *options)
    assert kinds_by_case(summary) == {**{name: {"value"} for name in sources}, "widened": set()}
    (slight,) = (x for x in summary["findings"] if x["id"] == "cos-value")
    assert slight["severity"] == "precision" and slight["expected"] != slight["actual"]
    assert "within the default tolerances" in (tmp_path / "out" / slight["issue"]).read_text()


def test_ties_may_come_in_any_order_unless_the_sort_is_stable(tmp_path, patched_python):
    backwards = "(lambda y: (y[0], len(x) - 1 - y[1]))(aten.sort.stable(x.flip(0), stable=True))"
    twice = "(lambda y: (y[0], y[1][:1].repeat(k)))(x.topk(k))"
    python = patched_python(
        rule(backwards, "sort")
        + f"rules[aten.sort.stable] = lambda x, **_: {backwards}\n"
        # The one names an element twice, and the other selects a smaller key.
        + rule(f"[y.flip(0) for y in x.topk(k)] if rest else {twice}", "topk", "x, k, *rest")
        + rule("(x.kthvalue(k)[0], x.argmin())", "kthvalue", "x, k")
    )
    programs = {
        "open": "v, y = aten.sort.default(keys)",
        "sliced": "v, i = aten.sort.default(keys)\ny = aten.slice.Tensor(i, 0, 0, 5)",
        "undone": "v, i = aten.sort.default(keys)\ng = aten.gather.default(x, 0, i)\n"
        "y = aten.scatter.src(x, 0, i, g)",
        "gathered": "v, i = aten.sort.default(keys)\ny = aten.gather.default(x, 0, i)",
        "unsorted": "y, i = aten.topk.default(x, 5, 0, True, False)",
        "stable": "v, y = aten.sort.stable(keys, stable=True)",
        "twice": "v, y = aten.topk.default(keys, 2)",
        "other_key": "v, y = aten.kthvalue.default(keys, 39)",
    }
    inputs = "input keys: int64[40] below=4\ninput x: float32[40]\n"
    for name, calls in programs.items():
        write_program(tmp_path / f"{name}.sfz", f"{inputs}{calls}\noutput y\n")
    said = stridefuzz("replay", tmp_path, "--pipeline", "decomp", "--python", python).stdout
    lines = [x for x in said.splitlines() if x.endswith(".sfz")]
    assert {x[:-4].rpartition("/")[2]: x.split()[0] for x in lines} == {
        **dict.fromkeys(["open", "sliced", "undone"], "ok"),
        **dict.fromkeys(["gathered", "unsorted"], "skipped"),
        **dict.fromkeys(["stable", "twice", "other_key"], "regressed"),
    }


def test_ties_that_all_fall_one_way_are_no_finding(tmp_path):
    program = write_program(
        tmp_path / "bicubic.sfz",
        """
        input c: float32[2, 3, 1, 1] positive
        y = aten.upsample_bicubic2d.vec(c, [13, 7], False, None)
        above = aten.gt.Tensor(y, c)
        most, first = aten.max.dim(above, -1)
        output most
        output first
        """,
    )
    done = stridefuzz("replay", program, "--pipeline", "aot_eager", "--shapes", "static")
    assert done.returncode in (0, 4), done.stdout


def test_terms_may_cancel_inside_an_operator_that_is_given_out(tmp_path):
    program = write_program(
        tmp_path / "distances.sfz",
        """
        input x: float32[5, 6] order=[1, 0] positive
        input same_rows: float32[4, 6] strides=[1, 5] shares=x positive
        input result: float32[2]
        y = aten._euclidean_dist.out(x, same_rows, out=result)
        output y
        """,
    )
    assert stridefuzz("replay", program, "--pipeline", "relayout").returncode == 0


def test_native_is_not_held_to_what_eager_leaves_open(tmp_path):
    write_program(
        tmp_path / "overlap.sfz",
        """
        input x: float32[3]
        input overlapping: float32[2, 3] strides=[16, 16]
        y = aten.copy.default(overlapping, x)
        output y
        """,
    )
    write_program(
        tmp_path / "zeros.sfz",
        """
        input x: float32[3, 2]
        zeros = aten.full_like.default(x, 0)
        whole = aten.trunc.default(x)
        y = aten.maximum.default(whole, zeros)
        sign = aten.signbit.default(y)
        output sign
        """,
    )
    said = stridefuzz("replay", tmp_path, "--pipeline", "native", "--device", "cpu").stdout
    assert said.endswith("ok: 1, skipped: 1\n"), said


def test_without_a_reference_only_a_gross_difference_is_a_finding(tmp_path):
    source = """
        from torch.utils._python_dispatch import _get_current_dispatch_mode

        @torch.compiler.disable
        def needs_no_twin():
            if type(_get_current_dispatch_mode()).__name__ == "Noisy":
                raise MemoryError

        def program(x):
            needs_no_twin()
            return x.sin() * ({} if torch.compiler.is_compiling() else 1)

        def make_inputs():
            return [(torch.linspace(1, 2, 8).bfloat16(),)]
    """
    options = ("--pipeline", "backend:eager", *STATIC)
    small = write_case(tmp_path / "small.py", source.format(1.05))
    summary = summary_of("check", tmp_path / "small", small, *options, inconclusive=True)
    assert summary["findings"] == [] and "no_reference" in reasons_in(summary)
    assert any("rounding or a bug" in why for why in summary["inconclusive"])
    gross = write_case(tmp_path / "gross.py", source.format(2))
    assert kinds_by_case(summary_of("check", tmp_path / "gross", gross, *options)) == {
        "gross": {"value"}
    }


def test_a_layout_note_does_not_stop_the_other_tangents(tmp_path):
    backend = write_case(
        tmp_path / "backend.py",
        """
        class Transposing(torch.autograd.Function):
            @staticmethod
            def forward(ctx, y):
                return y.t().contiguous().t()

            @staticmethod
            def backward(ctx, gradient):
                return gradient if gradient.is_contiguous() else 2 * gradient

        @torch._dynamo.register_backend
        def transposing(graph, inputs):
            if "tanh" not in graph.code:
                return graph
            return lambda *xs: [Transposing.apply(y) for y in graph(*xs)]
        """,
    )
    case = write_case(
        tmp_path / "case.py",
        """
        program = lambda x: x.tanh()
        make_inputs = lambda: [(torch.randn(3, 4, requires_grad=True),)]
        """,
    )
    options = ("--import", backend, "--pipeline", "backend:transposing", *STATIC)
    assert "value" in kinds_by_case(summary_of("check", tmp_path / "out", case, *options))["case"]
