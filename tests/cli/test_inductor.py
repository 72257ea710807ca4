"""A worker builds a graph's kernels in its own way, which must hide no bug and invent none."""

from conftest import stridefuzz, write_program

# The matrix product parts the graph into two kernels, with different parameters.
TWO_KERNELS = """
    input x: float32[3, 4] order=[1, 0]
    input w: float32[4, 4]
    input k: int64[3, 4]
    a = aten.cos.default(x)
    b = aten.mm.default(a, w)
    c = aten.mul.Tensor(b, k)
    output c
"""
ONE_CALL = """
    input x: float32[32]
    y = aten.{0}.default(x)
    output y
    expect {0}-{1}
"""
PATCH = """
    from torch._inductor.codecache import CppPythonBindingsCodeCache as cache
    real_load = cache.load_pybinding_async
    def load(types, source, **options):
        if "cos(" in source:
            print(source.count("#define kernel "), "kernels", file=open({log!r}, "a"))
        source = source.replace(".sinh()", ".cosh()").replace(".atan()", ".undeclared()")
        return real_load(types, source, **options)
    cache.load_pybinding_async = load
"""


def test_kernels_are_built_together_and_their_bugs_still_show(tmp_path, patched_python):
    log = tmp_path / "builds.log"
    write_program(tmp_path / "sound.sfz", TWO_KERNELS)
    write_program(tmp_path / "wrong.sfz", ONE_CALL.format("sinh", "value-inductor"))
    broken = ONE_CALL.format("atan", "error-inductor-CppCompileError")
    write_program(tmp_path / "broken.sfz", broken)
    options = ("--pipeline", "inductor", "--shapes", "static", "--device", "cpu")
    python = patched_python(PATCH.format(log=str(log)))
    done = stridefuzz("replay", *tmp_path.glob("*.sfz"), *options, "--python", python)
    assert done.stdout.endswith("ok: 1, still fails: 2\n"), done.stdout
    assert log.read_text() == "2 kernels\n"
