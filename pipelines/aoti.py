"""AOTInductor, as an exporter."""

import importlib
import os
import shutil
from typing import Any

import holes as hole
import torch

if hole.inquiry:

    def why_unavailable() -> str:
        if tuple(map(int, torch.__version__.split(".")[:2])) < (2, 6):
            return "it needs PyTorch 2.6 or later"
        if hole.on_gpu:
            toolkit = importlib.import_module("torch.utils.cpp_extension").CUDA_HOME or "/nowhere"
            if not os.path.exists(os.path.join(toolkit, "include", "cuda_runtime.h")):
                return "on a GPU it needs the CUDA Toolkit"
        compiler = os.environ.get("CXX", "g++")  # As Inductor chooses it.
        return "" if shutil.which(compiler) else f"it needs the compiler {compiler}"


def exporter(exported: Any) -> Any:
    return torch._inductor.aoti_load_package(torch._inductor.aoti_compile_and_package(exported))
