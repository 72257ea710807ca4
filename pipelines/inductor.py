"""What Inductor needs, and where its rules are. compile.py runs it."""

import importlib
import os
import shutil
from typing import Any

import holes as hole
import torch

if hole.inquiry:
    if hole.simulated:

        def why_unavailable() -> str:
            if not torch.version.cuda or not importlib.util.find_spec("triton"):
                return "it needs Triton, and a PyTorch that is built for CUDA"
            return "" if hasattr(torch, "AcceleratorError") else "it needs PyTorch 2.8 or later"

    elif hole.on_gpu:

        def why_unavailable() -> str:
            return "" if importlib.util.find_spec("triton") else "on a GPU, Inductor needs Triton"

    else:

        def why_unavailable() -> str:
            compiler = os.environ.get("CXX", "g++")  # As Inductor chooses it.
            return "" if shutil.which(compiler) else f"Inductor needs the compiler {compiler}"

    def why_not_these_options() -> str:
        try:
            torch._TorchCompileInductorWrapper(None, hole.inductor_options, None)
            with importlib.import_module("torch._functorch.config").patch(hole.aot_options):
                return ""
        except (AttributeError, RuntimeError) as error:
            return str(error).partition(", known options")[0]

    def rule_tables() -> Any:
        from torch._inductor.decomposition import select_decomp_table
        from torch._inductor.lowering import lowerings

        return {"decomposition": select_decomp_table(), "lowering": lowerings}
