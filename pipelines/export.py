"""An exported program, lowered to core ATen. graph.py runs it."""

import platform
from typing import Any

import holes as hole
import torch

if hole.inquiry:

    def why_unavailable() -> str:
        if not torch._dynamo.eval_frame.is_dynamo_supported():
            return f"its torch.compile does not run on Python {platform.python_version()}"
        if hole.dynamic:
            if not hasattr(getattr(torch.export, "Dim", None), "AUTO"):
                return "torch.export has no Dim.AUTO"
        return ""

    def rule_tables() -> Any:
        return {"decomposition": torch._decomp.core_aten_decompositions()}


class Module(torch.nn.Module):
    def forward(self, *inputs: Any) -> Any:
        return hole.program(*inputs)


def trace(inputs: Any) -> Any:
    if hole.dynamic:
        sizes = [[torch.export.Dim.AUTO] * x.dim() if torch.is_tensor(x) else None for x in inputs]
        exported = torch.export.export(Module(), inputs, dynamic_shapes=[tuple(sizes)])
    else:
        exported = torch.export.export(Module(), inputs)
    lowers = hasattr(exported, "run_decompositions")  # from PyTorch 2.2 on
    return exported.run_decompositions().module() if lowers else exported
