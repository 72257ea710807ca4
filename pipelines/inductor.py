"""What Inductor needs, and where its rules are. compile.py runs it."""

import os
import shutil
from typing import Any

import holes as hole

if hole.inquiry:

    def why_unavailable() -> str:
        compiler = os.environ.get("CXX", "g++")  # As Inductor chooses it.
        return "" if shutil.which(compiler) else f"Inductor needs the compiler {compiler}"

    def rule_tables() -> Any:
        from torch._inductor.decomposition import select_decomp_table
        from torch._inductor.lowering import lowerings

        return {"decomposition": select_decomp_table(), "lowering": lowerings}
