"""AOTInductor, as an exporter."""

from typing import Any

import holes as hole
import torch

if hole.inquiry:
    from stridefuzz._worker.serving import environment

    def why_unavailable() -> str:
        why = environment.why_older_than(2, 6)
        if hole.on_gpu:
            why = why or environment.why_no_cuda_toolkit()
        return why or environment.why_no_compiler("it")


def exporter(exported: Any) -> Any:
    return torch._inductor.aoti_load_package(torch._inductor.aoti_compile_and_package(exported))
