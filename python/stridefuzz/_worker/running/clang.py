"""Runs Inductor's command for a C++ file with Clang, which takes a third of the time.

It may accept what Inductor's own compiler refuses, so it serves only in triage.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Iterator, Sequence
from unittest import mock

import torch

# Most of a kernel's time would go on instantiating these again.
HEADER = """
#include <torch/csrc/inductor/cpp_prefix.h>
#include <Python.h>
#include <sstream>
#if INDUCTOR_USE_VECTOR_TYPES()
template <typename T> void use_vectors(T* x) {
  using V = at::vec::Vectorized<T>;
  V y = V::loadu(x) + V::loadu(x, 1) * V(*x);
  at::vec::convert<float>(V::blendv(y, at::vec::maximum(y, y), y)).exp().store(x, 1);
  at::vec::VectorizedN<T, 2>::loadu(x, 1).store(x, 1);
  at::vec::VecMask<T, 1>::from(true).template loadu<T, 1>(x);
}
inline void use_all(float* a, double* b, int64_t* c, int* d, at::Half* e, at::BFloat16* f) {
  use_vectors(a), use_vectors(b), use_vectors(c), use_vectors(d), use_vectors(e), use_vectors(f);
}
#endif
"""
UNFIT_FLAGS: set[tuple[str, ...]] = set()  # Clang cannot read the header with these.
QUICK = ["-O0", "-g0", "-w", "-fno-openmp"]


def clang(*words: object) -> bool:
    return subprocess.run(["clang++", *map(str, words)], capture_output=True).returncode == 0


def compiler_flags(words: Sequence[str]) -> tuple[str, ...]:
    """Of GCC's, those that decide what the source means."""
    line = shlex.join(words).replace(" -D ", " -D")
    kept = ("-D", "-I", "-m", "-std=", "-fPIC", "-ffp-contract=")
    return (*(x for x in shlex.split(line) if x.startswith(kept)), *QUICK)


@functools.lru_cache(maxsize=None)
def precompiled_header(flags: tuple[str, ...]) -> Path | None:
    version = subprocess.check_output(["clang++", "--version"])
    key = repr((flags, HEADER, version, torch.version.git_version))
    folder = Path(tempfile.gettempdir(), "torchinductor_clang")
    header = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.h"
    built, partial = header.with_suffix(".pch"), header.with_suffix(".part")
    if not built.exists():
        folder.mkdir(exist_ok=True)
        header.write_text(HEADER)
        options = ("-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp")
        if not clang(*flags, *options, "-x", "c++-header", header, "-o", partial):
            UNFIT_FLAGS.add(flags)
            return None
        partial.rename(built)
    return built


def builds(command: str) -> bool:
    words = shlex.split(command)
    flags = compiler_flags(words)
    header = precompiled_header(flags)
    source, output = words[1], words[words.index("-o") + 1]
    linking = ["-shared", *(["-fuse-ld=lld"] if shutil.which("ld.lld") else [])]
    linking += [x for x in words if x.startswith(("-l", "-L"))]
    return bool(header) and clang(*flags, "-include-pch", header, source, "-o", output, *linking)


@contextlib.contextmanager
def clang_first(source: str) -> Iterator[None]:
    """What Clang refuses goes to Inductor's own compiler, so an error is always that one's."""
    config: Any = importlib.import_module("torch._inductor.config")
    # Clang's threads would need another OpenMP library beside PyTorch's.
    is_wanted = "#pragma omp parallel" not in source and "CXX" not in os.environ
    can_choose = hasattr(config, "cpp_cache_precompile_headers")  # From PyTorch 2.7 on.
    if not (is_wanted and can_choose and shutil.which("clang++")) or UNFIT_FLAGS:
        yield
        return
    builder: Any = importlib.import_module("torch._inductor.cpp_builder")
    usual = builder.run_compile_cmd

    def run(command: str, *arguments: Any, **options: Any) -> None:
        if not builds(command):
            usual(command, *arguments, **options)

    without_own_header = config.patch(cpp_cache_precompile_headers=False)
    with mock.patch.object(builder, "run_compile_cmd", run), without_own_header:
        yield
