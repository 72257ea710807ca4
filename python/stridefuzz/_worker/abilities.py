"""What this release of PyTorch, on this machine, lacks."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess

import torch
from torch._dynamo import eval_frame

from stridefuzz.operators import operator_named

COMPILER = os.environ.get("CXX", "g++")  # As Inductor chooses it.


def compiler_version() -> str:
    if not shutil.which(COMPILER):
        return f"there is no {COMPILER}"
    done = subprocess.run([COMPILER, "--version"], capture_output=True, text=True)
    return done.stdout.partition("\n")[0]


def versions(has_cuda: bool) -> list[str]:
    return [
        f"PyTorch: {torch.__version__} ({torch.version.git_version})",
        f"Python: {platform.python_version()}",
        f"Platform: {platform.system()} {platform.machine()} {' '.join(platform.libc_ver())}",
        f"CUDA: {torch.version.cuda} on {torch.cuda.get_device_name()}"
        if has_cuda
        else "CUDA: no device in use",
        f"CPU capability: {torch.backends.cpu.get_cpu_capability()}",
        f"C++ compiler: {compiler_version()}",
    ]


def has_operator(name: str) -> bool:
    try:
        operator_named(name)
    except (AttributeError, RuntimeError):
        return False
    return True


def why_lacking(pipeline: str, dynamic: bool) -> str:
    """Empty if the pipeline is there."""
    needs_dynamo = pipeline.startswith(("aot_eager", "inductor", "export", "backend:"))
    if needs_dynamo and not eval_frame.is_dynamo_supported():
        return f"its torch.compile does not run on Python {platform.python_version()}"
    if pipeline == "export" and dynamic and not hasattr(getattr(torch.export, "Dim", None), "AUTO"):
        return "torch.export has no Dim.AUTO"
    if pipeline == "inductor" and not shutil.which(COMPILER):
        return f"Inductor needs the compiler {COMPILER}"
    if pipeline.startswith("backend:"):
        try:
            torch._dynamo.lookup_backend(pipeline.partition(":")[2])
        except Exception:
            return f"torch.compile has only {', '.join(torch._dynamo.list_backends(()))}"
    return ""
