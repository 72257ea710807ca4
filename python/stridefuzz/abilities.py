"""What this release of PyTorch, on this machine, lacks."""

from __future__ import annotations

import functools
import os
import shutil

import torch


def has_operator(name: str) -> bool:
    try:
        functools.reduce(getattr, name.split("."), torch.ops)
    except (AttributeError, RuntimeError):
        return False
    return True


def why_lacking(pipeline: str, dynamic: bool) -> str:
    """Empty if the pipeline is there."""
    if pipeline == "export" and dynamic and not hasattr(getattr(torch.export, "Dim", None), "AUTO"):
        return "torch.export has no Dim.AUTO"
    compiler = os.environ.get("CXX", "g++")
    if pipeline == "inductor" and not shutil.which(compiler):
        return f"Inductor needs the compiler {compiler}"
    if pipeline.startswith("backend:"):
        try:
            torch._dynamo.lookup_backend(pipeline.partition(":")[2])
        except Exception:
            return f"torch.compile has only {', '.join(torch._dynamo.list_backends(()))}"
    return ""
