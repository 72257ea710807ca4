"""An option does what it says, and a case runs as its user would run it."""

import os
import subprocess

import pytest

from conftest import (
    BINARY,
    campaign,
    ids_in,
    kinds_by_case,
    run_script,
    stridefuzz,
    summary_of,
    write_case,
    write_program,
)

STATIC = ("--shapes", "static", "--device", "cpu")
TANH = "input x: float32[5]\ny = aten.tanh.default(x)\noutput y\n"


def test_freezing_freezes_a_models_weights_and_a_programs(tmp_path):
    bug = write_case(
        tmp_path / "bug.py",
        """
        from torch._inductor import freezing
        from torch.utils._python_dispatch import _disable_current_modes

        real = freezing.replace_params_with_constants

        def doubled(graph, weights, *rest, **keywords):
            with _disable_current_modes():
                weights = [2 * x if torch.is_tensor(x) else x for x in weights]
            return real(graph, weights, *rest, **keywords)

        freezing.replace_params_with_constants = doubled
        """,
    )
    case = write_case(
        tmp_path / "case.py",
        """
        model = torch.nn.Linear(1, 1, bias=False).eval()
        program = lambda x: model(x)
        make_inputs = lambda: [(torch.ones(2, 1),)]
        """,
    )
    options = ("--import", bug, "--pipeline", "inductor", *STATIC, "--option", "freezing=True")
    summary = summary_of("check", tmp_path / "out", case, *options, "--vary", "no")
    (finding,) = summary["findings"]
    # Only a program can be minimised, so this shows that its weight was frozen too.
    assert finding["id"].endswith("-value-inductor-freezing") and finding["program"]
    assert "frozen" in {x["reason"] for x in summary["not_compared"]}
    assert run_script(tmp_path / "out" / finding["repro"]).stderr.endswith("MISMATCH\n")


def test_a_string_in_a_program_file_names_no_command(tmp_path):
    flag, compiler = tmp_path / "ran", tmp_path / "compiler"
    compiler.write_text(f"#!/bin/sh\ntouch '{flag}'\nexit 1\n")
    compiler.chmod(0o755)
    write_program(tmp_path / "path.sfz", f'option cpp.cxx="{compiler}"\n{TANH}')
    write_program(tmp_path / "word.sfz", f'option cpp.cxx="compiler"\n{TANH}')
    write_program(tmp_path / "sound.sfz", f'option max_autotune_gemm_backends="ATEN,CPP"\n{TANH}')
    path = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    options = ("--pipeline", "inductor", *STATIC)
    said = stridefuzz("replay", tmp_path, *options, env=path).stdout
    assert said.endswith("ok: 1, skipped: 2\n") and "only from --option" in said, said
    assert not flag.exists()
    stridefuzz("replay", tmp_path / "path.sfz", *options, "--option", f"cpp.cxx={compiler}")
    assert flag.exists()


def test_a_case_has_the_graph_caches_on_and_empty(tmp_path):
    # The cache takes graphs that differ only in a number for the same.
    bug = write_case(
        tmp_path / "bug.py",
        """
        from torch._functorch._aot_autograd import autograd_cache
        from torch._inductor import codecache

        codecache.compiled_fx_graph_hash = lambda *_, **__: ("fsame", [])
        autograd_cache.autograd_cache_key = lambda *_, **__: ("asame", [])
        """,
    )
    source = """
        program = lambda x, name: x * len(name)
        make_inputs = lambda: [(torch.ones(3), name) for name in {}]
    """
    stale = write_case(tmp_path / "stale.py", source.format(["ab", "abc"]))
    alone = write_case(tmp_path / "alone.py", source.format(["abcde"]))
    options = ("--import", bug, "--pipeline", "inductor", *STATIC)
    summary = summary_of("check", tmp_path / "out", stale, alone, *options)
    assert kinds_by_case(summary) == {"stale": {"value"}, "alone": set()}


def test_aoti_keeps_a_modules_buffers_over_several_calls(tmp_path):
    bug = write_case(
        tmp_path / "bug.py",
        """
        import copy
        import torch._inductor

        def forgetful(exported):
            packaged = copy.deepcopy(exported)
            return lambda *inputs: copy.deepcopy(packaged).module()(*inputs)

        torch._inductor.aoti_compile_and_package = lambda exported: exported
        torch._inductor.aoti_load_package = forgetful
        """,
    )
    case = write_case(
        tmp_path / "case.py",
        """
        class Counter(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("total", torch.zeros(4))

            def forward(self, x):
                self.total.add_(x)
                return x.sin()

        model = torch.nn.Sequential(Counter())
        program = lambda x: model(x)
        make_inputs = lambda: [(torch.randn(4),)]
        """,
    )
    options = (case, "--pipeline", "aoti", *STATIC, "--vary", "no")
    sound = summary_of("check", tmp_path / "sound", *options)
    assert [(x["status"], x["not_compared"]) for x in sound["cases"]] == [("compared", [])]
    assert kinds_by_case(summary_of("check", tmp_path / "out", *options, "--import", bug)) == {
        "case": {"value"}
    }


def test_a_kernel_that_only_inductors_compiler_refuses_is_found_and_stays_found(tmp_path):
    bug = write_case(
        tmp_path / "bug.py",
        """
        from torch._inductor.codegen.cpp import CppOverrides, CppVecOverrides

        for home in (CppOverrides, CppVecOverrides):
            def tanh(x, real=home.tanh):
                return f"(__builtin_assume(1), {real(x)})"
            home.tanh = staticmethod(tanh)
        """,
    )
    options = ("--import", bug, "--pipeline", "inductor", *STATIC)
    calls = ("--ops", "aten.tanh.default", "--calls", 1, "--forward-only", "--programs", 3)
    found = campaign(tmp_path / "out", *options, *calls)
    assert ids_in(found) == ["tanh-error-inductor-CppCompileError"]
    assert stridefuzz("replay", tmp_path / "out", *options).stdout.endswith("still fails: 1\n")


def test_a_pipeline_that_compared_nothing_is_named(tmp_path):
    case = write_case(
        tmp_path / "case.py",
        """
        left_to_eager = torch.compiler.disable(lambda x: x.sin())
        program = lambda x: left_to_eager(x)
        make_inputs = lambda: [(torch.ones(2),)]
        """,
    )
    done = stridefuzz("check", case, "--pipeline", "decomp,aot_eager", "--out", tmp_path / "out")
    assert "\nCompared nothing: aot_eager\n" in done.stdout


@pytest.mark.usefixtures("cold_start")
def test_scratch_folders_are_locked_as_nfs_allows(tmp_path):
    (tmp_path / "nfs.c").write_text("""
        #include <errno.h>
        #include <fcntl.h>
        #include <sys/file.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int flock(int file, int how) {
          if (!(how & LOCK_EX) || (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY)
            return syscall(SYS_flock, file, how);
          errno = EBADF;
          return -1;
        }
    """)
    subprocess.run(["gcc", "-shared", "-fPIC", "nfs.c", "-o", "nfs.so"], cwd=tmp_path, check=True)
    command = [BINARY, "replay", write_program(tmp_path / "p.sfz", TANH), "--pipeline", "decomp"]
    variables = {**os.environ, "LD_PRELOAD": str(tmp_path / "nfs.so"), "TMPDIR": str(tmp_path)}
    assert subprocess.run(command, env=variables).returncode == 0
