"""AOTInductor, as an exporter."""

import os
import shutil
from typing import Any

import holes as hole
import torch

if hole.inquiry:

    def why_unavailable() -> str:
        if tuple(map(int, torch.__version__.split(".")[:2])) < (2, 6):
            return "it needs PyTorch 2.6 or later"
        compiler = os.environ.get("CXX", "g++")  # As Inductor chooses it.
        return "" if shutil.which(compiler) else f"it needs the compiler {compiler}"


def exporter(exported: Any) -> Any:
    return torch._inductor.aoti_load_package(torch._inductor.aoti_compile_and_package(exported))
