"""The program through torch.export, and then through an exporter() that another source defines.

graph.py runs it.
"""

import importlib
import platform
from typing import Any

import holes as hole
import torch
from torch.utils._pytree import tree_flatten
from torch.utils._pytree import tree_unflatten

if hole.inquiry:

    def why_unavailable() -> str:
        if not importlib.import_module("torch._dynamo.eval_frame").is_dynamo_supported():
            return f"its torch.export does not run on Python {platform.python_version()}"
        if hole.dynamic:
            if not hasattr(getattr(torch.export, "Dim", None), "AUTO"):
                return "torch.export has no Dim.AUTO"
        return ""


if hole.keeps_state:
    hole.stridefuzz_harness.earlier_calls = 2


class Module(torch.nn.Module):
    def forward(self, *inputs: Any) -> Any:
        if hole.keeps_state:
            return hole.program(*inputs), [x.clone() for x in self.buffers()]
        else:
            return hole.program(*inputs)


def trace(inputs: Any) -> Any:
    module = Module()
    if hole.keeps_state:
        hole.stridefuzz_harness.reset()
        parts = hole.stridefuzz_harness.modules
        inner = {x for part in parts for x in part.children()}
        module.parts = torch.nn.ModuleList(x for x in parts if x not in inner)
    if hole.dynamic:
        sizes = [[torch.export.Dim.AUTO] * x.dim() if torch.is_tensor(x) else None for x in inputs]
        exported = torch.export.export(module, inputs, dynamic_shapes=[tuple(sizes)])
    else:
        exported = torch.export.export(module, inputs)
    converted = hole.exporter(exported)

    def call(*inputs: Any) -> Any:
        results = tree_flatten(converted(*inputs))[0]
        tensors = [torch.as_tensor(y) if hasattr(y, "__array__") else y for y in results]
        if hole.keeps_state:
            result, buffers = tree_unflatten(tensors, exported.call_spec.out_spec)
            for ours, theirs in zip(module.buffers(), buffers):
                ours.data.copy_(theirs)  # only to be compared, since it keeps its own
            return result
        else:
            return tree_unflatten(tensors, exported.call_spec.out_spec)

    if hole.dynamic and not hole.one_binding:
        vars(call)["graph"] = exported.graph
    return call
