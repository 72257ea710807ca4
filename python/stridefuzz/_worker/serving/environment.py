"""This release of PyTorch, and this machine."""

from __future__ import annotations

import contextlib
import importlib
import os
import platform
import shutil
import subprocess

import torch
import torch.utils.checkpoint

from stridefuzz.operators import operator_named

COMPILER = os.environ.get("CXX", "g++")  # As Inductor chooses it.


def why_no_compiler(subject: str) -> str:
    compiler = os.environ.get("CXX", COMPILER)  # An --import may have set it since.
    return "" if shutil.which(compiler) else f"{subject} needs the compiler {compiler}"


def why_no_cuda_toolkit() -> str:
    toolkit = importlib.import_module("torch.utils.cpp_extension").CUDA_HOME or "/nowhere"
    has_headers = os.path.exists(os.path.join(toolkit, "include", "cuda_runtime.h"))
    return "" if has_headers else "on a GPU it needs the CUDA Toolkit"


def why_older_than(major: int, minor: int) -> str:
    is_older = tuple(map(int, torch.__version__.split(".")[:2])) < (major, minor)
    return f"it needs PyTorch {major}.{minor} or later" if is_older else ""


def compiler_version() -> str:
    if not shutil.which(COMPILER):
        return f"there is no {COMPILER}"
    done = subprocess.run([COMPILER, "--version"], capture_output=True, text=True)
    return done.stdout.partition("\n")[0]


def collected_environment() -> str:
    """What PyTorch's bug template asks for. Without it, a report has versions()."""
    with contextlib.suppress(Exception):
        return str(importlib.import_module("torch.utils.collect_env").get_pretty_env_info())
    return ""


def versions(why_no_cuda: str) -> list[str]:
    return [
        f"PyTorch: {torch.__version__} ({torch.version.git_version})",
        f"Python: {platform.python_version()}",
        f"Platform: {platform.system()} {platform.machine()} {' '.join(platform.libc_ver())}",
        f"CUDA: no device in use, since {why_no_cuda}"
        if why_no_cuda
        else f"CUDA: {torch.version.cuda} on {torch.cuda.get_device_name()}",
        f"CPU capability: {torch.backends.cpu.get_cpu_capability()}",
        f"C++ compiler: {compiler_version()}",
    ]


def has_operator(name: str) -> bool:
    try:
        operator_named(name)
    except (AttributeError, RuntimeError):
        return False
    return True


def has_attribute(name: str) -> bool:
    """Takes a name such as torch.cond."""
    found: object = torch
    for part in name.split(".")[1:]:
        found = getattr(found, part, None)
    return found is not None and not isinstance(found, type(torch))
