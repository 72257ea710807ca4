"""What a finding may depend on besides its program and its PyTorch."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

import torch

from stridefuzz._worker.serving.environment import COMPILER

# The first two are ours to set, and an address of a remote cache may hold a password.
LEFT_OUT = ("TORCHINDUCTOR_CACHE_DIR", "TORCHINDUCTOR_COMPILE_THREADS", "TORCHINDUCTOR_REDIS")
INDUCTORS_VARIABLES = {
    name: value
    for name, value in sorted(os.environ.items())
    if name.startswith("TORCHINDUCTOR_") and name.isidentifier() and not name.startswith(LEFT_OUT)
}


def source_that_sets_variables() -> str:
    """For a repro. PyTorch reads them as Inductor is imported."""
    variables = {**INDUCTORS_VARIABLES, **({"CXX": COMPILER} if "CXX" in os.environ else {})}
    lines = "".join(f"os.environ[{name!r}] = {value!r}\n" for name, value in variables.items())
    return f"import os\n\n{lines}\n" if lines else ""


def name_of_import(given: str) -> str:
    """A name that does not depend on where its file lies."""
    path = Path(given).absolute()
    return path.stem if path.suffix in (".py", ".so") or path.is_dir() else given


def prerequisites(imports: Sequence[str]) -> dict[str, list[tuple[str, str]]]:
    """Surroundings in oracle/repro/repro.h."""
    of_all = [("import", name_of_import(x)) for x in imports]
    if getattr(torch._dynamo.config, "use_cpp_fake_tensor", False):
        of_all.append(("CPP_FAKETENSOR", "1"))
    processor = torch.backends.cpu.get_cpu_capability()
    return {
        "of_all": of_all,
        "of_inductor": list(INDUCTORS_VARIABLES.items()),
        "of_cpp_kernels": [("compiler", os.path.basename(COMPILER)), ("cpu", processor)],
    }
