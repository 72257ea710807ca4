"""Campaigns give Inductor packs of programs, and call each on many inputs."""

import inspect
import shutil
import subprocess

from conftest import PYTHON, ROOT, campaign, reasons_in, run_script, write_case

OPTIONS = ("--pipeline", "inductor", "--source", "operators", "--forward-only")
DOES_NOT_BUILD = """
    from torch._inductor.codegen import cpp
    from torch._inductor.codecache import CppPythonBindingsCodeCache as cache

    for overrides in (cpp.CppOverrides, cpp.CppVecOverrides):
        overrides.cosh = staticmethod(lambda x: f"undeclared({x})")
    usual_load = cache.load_pybinding_async

    def load(types, source, **options):
        print(source.count("#define kernel "), "O0" in source, file=open(LOG, "a"))
        return usual_load(types, source, **options)

    cache.load_pybinding_async = load
"""
WRONG_AT_ONE_VALUE = """
    from torch._inductor import lowering

    usual = lowering.lowerings[aten.atan.default]
    def atan(x):
        if x.get_dtype() != torch.float32:  # Random halves would meet the value too.
            return usual(x)
        is_special = lowering.lowerings[aten.eq.Scalar](x, 2.5)
        return lowering.where(is_special, lowering.mul(usual(x), 2), usual(x))
    lowering.lowerings[aten.atan.default] = atan
"""
WRONG_WHEN_LONG = """
    import sympy
    from torch._inductor import lowering

    usual = lowering.lowerings[torch.ops.prims.rev.default]
    def rev(x, dims):
        flipped, load = usual(x, dims), x.make_loader()
        size, ops = x.get_size()[dims[0]], lowering.ops
        def inner(index):
            length = ops.index_expr(sympy.sympify(size), torch.int64)
            is_long = ops.eq(length, ops.constant(32, torch.int64))
            return ops.where(is_long, load(index), flipped.make_loader()(index))
        return lowering.Pointwise.create(
            device=x.get_device(), dtype=x.get_dtype(), inner_fn=inner, ranges=x.get_size()
        )
    lowering.lowerings[torch.ops.prims.rev.default] = rev
"""


def test_a_fault_at_one_value_is_found_beside_a_kernel_that_does_not_build(
    tmp_path, patched_python
):
    log = tmp_path / "builds.log"
    python = patched_python(f"    LOG = {str(log)!r}" + DOES_NOT_BUILD + WRONG_AT_ONE_VALUE)
    options = ("--ops", "atan.default,cosh.default,sin.default", "--shapes", "static")
    summary = campaign(tmp_path / "out", *OPTIONS, *options, "--programs", 12, "--python", python)
    found = {(x["op"], x["kind"]): x for x in summary["findings"]}
    assert found.keys() >= {("aten.atan.default", "value"), ("aten.cosh.default", "error")}
    wrong = found["aten.atan.default", "value"]
    assert wrong["kernel"].startswith("cpp_fused")
    assert "among=[2.5" in (tmp_path / "out" / wrong["program"]).read_text()
    assert run_script(tmp_path / "out" / wrong["repro"]).returncode == 0
    tally = summary["pipelines"]["inductor"]
    assert tally["compared"] == 12 and tally["trials"] > 8 * 15
    builds = [line.split() for line in log.read_text().splitlines()]
    assert any(int(kernels) > 1 and is_quick == "False" for kernels, is_quick in builds)


def test_what_the_base_gets_wrong_in_the_same_trial_is_not_new(tmp_path, patched_python):
    options = ("--ops", "atan.default", "--shapes", "static", "--programs", 4)
    options += ("--patch", write_case(tmp_path / "none.py", ""))
    python = patched_python(WRONG_AT_ONE_VALUE)
    summary = campaign(tmp_path / "out", *OPTIONS, *options, "--python", python)
    assert not summary["findings"] and "in_base" in reasons_in(summary)


def test_a_fault_at_one_size_is_found_with_no_compile_for_it(tmp_path, patched_python):
    options = ("--ops", "flip", "--shapes", "dynamic", "--programs", 8, "--max-findings", 1)
    python = patched_python(WRONG_WHEN_LONG)
    summary = campaign(tmp_path / "out", *OPTIONS, *options, "--python", python)
    (finding,) = summary["findings"]
    assert (finding["op"], finding["kind"]) == ("aten.flip.default", "value")
    assert "32" in (tmp_path / "out" / finding["program"]).read_text()


def test_a_write_past_a_buffer_is_found_and_its_repro_has_the_guard(tmp_path, patched_python):
    patch = """
        from torch._inductor.codegen import cpp
        from torch._inductor.virtualized import V

        usual = cpp.KernelGroup.codegen_group
        def codegen_group(self, *args):
            code = usual(self, *args)
            names = [x for x, y in self.args.output_buffers.items() if y == "out_ptr0"]
            if "tan" not in code or not names:
                return code
            size = V.graph.get_buffer(names[0]).get_layout().storage_size()
            start = code.index("{") + 1
            return f"{code[:start]} out_ptr0[{size}] = 1;{code[start:]}"
        cpp.KernelGroup.codegen_group = codegen_group
    """
    options = ("--ops", "tan.default", "--shapes", "static", "--programs", 4, "--max-findings", 1)
    summary = campaign(tmp_path / "out", *OPTIONS, *options, "--python", patched_python(patch))
    (finding,) = summary["findings"]
    assert finding["options"] == {"worker.guards": True}
    repro = tmp_path / "out" / finding["repro"]
    assert "writes past the end" in repro.read_text() and run_script(repro).returncode == 0


def test_a_gate_starts_from_the_programs_that_reached_the_changed_function(tmp_path):
    from torch._inductor import lowering

    lines, first = inspect.getsourcelines(inspect.unwrap(lowering.rev))
    runs = first + next(i for i, x in enumerate(lines) if "make_loader" in x)
    lines, first = inspect.getsourcelines(inspect.unwrap(lowering.embedding))
    idle = first + next(i for i, x in enumerate(lines) if "make_loader" in x)
    hunks = "".join(f"@@ -{x} +{x} @@\n-a\n+b\n" for x in (idle, runs))
    elsewhere = "diff --git a b\n+++ b/torch/_tensor.py\n@@ -1 +1 @@\n-a\n+b\n"
    (tmp_path / "x.diff").write_text(f"+++ b/torch/_inductor/lowering.py\n{hunks}{elsewhere}")
    options = ("--pipeline", "inductor", "--shapes", "static", "--programs", 2)
    campaign(tmp_path / "night", *options, "--ops", "flip", "--source", "operators", "--time", "9m")
    (tmp_path / "gate").mkdir()
    shutil.copy(tmp_path / "night" / "reached.jsonl", tmp_path / "gate")
    options += ("--changed", tmp_path / "x.diff", "--source", "reaching")
    summary = campaign(tmp_path / "gate", *options)
    assert summary["changed_lines_not_run"] == {"_inductor/lowering.py": [idle]}
    assert summary["changed_files_not_watched"] == ["_tensor.py"]


def trials_reported(traced):
    script = f"""if True:
        from stridefuzz._worker.comparing import pack

        def inputs(x):
            return f"def make_inputs():\\n    return [(torch.full((3,), {{x}}),)]\\n"

        source = "import torch\\ndef program(x):\\n    return (x + 1,)\\n" + inputs(0.0)
        trials = [inputs(x) for x in (1.0, 2.0, -1.0, 3.0, 4.0)]
        run = "def run(record, f, xs):\\n    record(lambda x: ({traced},), xs)\\n"
        parts = []
        pack.send = lambda part: parts.append(part)
        pack.receive = list
        screen = pack.Screen({{}}, ["dtype"], 0, False)
        pack.Member(0, screen, source, False, False, {{"modules": [run]}}, trials).compare()
        print(parts[-1]["done"]["trials"], [x["trial"] for x in parts if len(x) == 3])
    """
    done = subprocess.run(
        [PYTHON, "-c", script], cwd=ROOT / "python", capture_output=True, text=True
    )
    return done.stdout.splitlines()[-1] if done.stdout else done.stderr


def test_each_trial_that_differs_is_reported_whatever_differed_before():
    assert trials_reported("x.relu() + x + 1") == "5 [0, 1, 3, 4]"


def test_a_dtype_that_only_trials_get_wrong_is_reported_once():
    assert trials_reported("(x + 1).double() if x[0] > 1 else x + 1") == "5 [1]"
