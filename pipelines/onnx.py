"""torch.onnx.export and ONNX Runtime, as an exporter."""

import functools
import importlib
from typing import Any

import holes as hole
import torch

if hole.inquiry:
    from stridefuzz._worker.serving import environment

    def why_unavailable() -> str:
        missing = [x for x in ("onnxscript", "onnxruntime") if not importlib.util.find_spec(x)]
        why = f"it needs: pip install {' '.join(missing)}" if missing else ""
        return environment.why_older_than(2, 6) or why

elif hole.in_worker:
    # Listing its operators anew for each program would be most of an export's time.
    registry: Any = importlib.import_module("torch.onnx._internal.exporter._registration")
    if not hasattr(registry.ONNXRegistry.from_torchlib, "cache_info"):
        cached = functools.cache(registry.ONNXRegistry.from_torchlib)
        registry.ONNXRegistry.from_torchlib = staticmethod(cached)


def exporter(exported: Any) -> Any:
    return torch.onnx.export(exported, dynamo=True, verbose=False)
