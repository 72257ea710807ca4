"""Bugs are planted in real PyTorch, and must come out of `run` as findings with repros."""

import pytest

from conftest import campaign, rule, run_script, stridefuzz, write_program

TANH = "aten.tanh.default"
WRONG_COMPILER = """
    real_compile = torch.compile
    def compile(program, backend, **options):
        def swap_tanh(graph, inputs):
            for node in graph.graph.nodes:
                if node.target is aten.tanh.default:
                    node.target = aten.atan.default
            graph.recompile()
            return torch._dynamo.lookup_backend(backend)(graph, inputs)
        return real_compile(program, backend=swap_tanh, **options)
    torch.compile = compile
"""
WRONG_BACKEND = """
    import torch._dynamo
    @torch._dynamo.register_backend
    def mine(graph, inputs):
        for node in graph.graph.nodes:
            if node.target is aten.tanh.default:
                node.target = aten.atan.default
        graph.recompile()
        return graph
"""
CRASHING_KERNEL = """
    library = torch.library.Library("aten", "IMPL")
    library.impl("tanh", lambda x: os.kill(os.getpid(), signal.SIGSEGV), "CPU")
"""
MISREADING_KERNEL = """
    library = torch.library.Library("aten", "IMPL")
    has_gaps = lambda x: x.stride() != torch.empty_like(x).stride()
    library.impl("tanh", lambda x: x.atan() + has_gaps(x), "CPU")
"""


BUGS = {
    "tanh-value": ("decomp", rule("x.tanh() * 1.01")),
    "tanh-dtype": ("decomp", rule("x.tanh().to(torch.complex64)")),
    "tanh-shape": ("decomp", rule("x.tanh()[None]")),
    "tanh-error-ZeroDivisionError": (
        "decomp",
        rule("x.tanh() if x.is_contiguous() else 1 // 0"),
    ),
    "tanh_backward-value": ("decomp", rule("g * (1 - y)", "tanh_backward", "g, y")),
    "tanh-value-aot_eager": ("aot_eager", WRONG_COMPILER),
    "tanh-crash-decomp": ("decomp", rule("x.tanh() if x.is_contiguous() else os.abort()")),
    "tanh-crash-eager": ("decomp", CRASHING_KERNEL),
}


def only_finding(summary):
    """Of those about tanh, since the views around it may meet a bug of PyTorch's own."""
    (finding,) = [finding for finding in summary["findings"] if "tanh" in finding["id"]]
    assert finding["ops"] == 1
    return finding


@pytest.mark.parametrize("expected_id", BUGS)
def test_a_bug_gives_one_finding_whose_repro_passes_once_it_is_fixed(
    tmp_path, patched_python, expected_id
):
    pipeline, patch = BUGS[expected_id]
    python = patched_python(patch)
    options = ("--pipeline", pipeline, "--shapes", "static", "--ops", TANH, "--programs", 8)
    summary = campaign(tmp_path, "--python", python, *options)
    finding = only_finding(summary)
    assert summary["programs"] == 8
    assert finding["id"] == expected_id
    assert finding["phase"] == ("backward" if "backward" in expected_id else "forward")
    assert run_script(tmp_path / finding["repro"]).returncode == 0


def test_a_bug_in_a_backend_is_found(tmp_path, patched_python):
    python = patched_python(WRONG_BACKEND)
    options = ("--pipeline", "backend:mine", "--shapes", "static", "--ops", f"{TANH},cos,atan")
    summary = campaign(tmp_path, "--python", python, *options, "--calls", 1, "--programs", 20)
    counts = summary["pipelines"]["backend:mine"]
    # A program of one view gives a backend nothing to compile.
    assert counts["compared"] + counts["refused"] == 20 and counts["compared"] >= 15
    finding = only_finding(summary)
    assert finding["id"] == "tanh-value-backend.mine"
    assert run_script(tmp_path / finding["repro"], python).returncode == 1


def test_exhausting_memory_is_a_finding(tmp_path, patched_python):
    python = patched_python(rule("[torch.ones(1 << 24) for _ in range(64)] and x.tanh()"))
    options = ("--pipeline", "decomp", "--ops", TANH, "--programs", 1, "--memory", 1000)
    finding = only_finding(campaign(tmp_path, "--python", python, *options))
    assert finding["kind"] == "hang"
    assert "exhausts memory" in finding["title"]


def test_a_runaway_is_one_bug_whichever_limit_it_meets(tmp_path, patched_python):
    runaway = "(kept := [torch.ones(1 << 24) for _ in range(24)]) and time.sleep(1000)"
    options = ("--python", patched_python(rule(runaway)), "--device", "cpu")

    def replay(name, *limit):
        statements = f"input x: float32[2]\ny = {TANH}(x)\noutput y\nexpect {name} in decomp"
        path = write_program(tmp_path / "runaway.sfz", statements)
        return stridefuzz("replay", path, *options, *limit).stdout

    assert "known: tanh-hang-decomp in decomp" in replay("tanh-hang-decomp", "--timeout", "3s")
    for name in ("tanh-hang-decomp", "tanh-crash-decomp"):  # The second is of release 670e9e0.
        said = replay(name, "--memory", 1200)
        assert f"known: {name} in decomp" in said and "over 1200 MB" in said, said


def test_a_hang_is_a_finding(tmp_path, patched_python):
    python = patched_python(rule("time.sleep(1000)"))
    options = ("--pipeline", "decomp", "--ops", TANH, "--programs", 1, "--timeout", "2s")
    finding = only_finding(campaign(tmp_path, "--python", python, *options))
    assert (finding["kind"], finding["op"]) == ("hang", "aten.tanh.default")


def test_what_only_a_warm_worker_shows_is_not_reported(tmp_path, patched_python):
    python = patched_python("import sys\n" + rule("x.tanh() + ('worker' in sys.argv)"))
    options = ("--pipeline", "decomp", "--ops", TANH, "--programs", 1)
    summary = campaign(tmp_path, "--python", python, *options)
    assert summary["findings"] == []
    assert "fresh process" in summary["unconfirmed"][0]["reason"]


def test_a_kernel_that_depends_on_layout_is_found_by_relayout(tmp_path, patched_python):
    python = patched_python(MISREADING_KERNEL)
    options = ("--pipeline", "relayout", "--ops", TANH, "--programs", 20)
    finding = only_finding(campaign(tmp_path, "--python", python, *options))
    assert (finding["id"], finding["pipeline"]) == ("tanh-value-strided", "relayout")
    assert run_script(tmp_path / finding["repro"]).returncode == 0
