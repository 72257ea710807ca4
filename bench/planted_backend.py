"""The backend `planted`, which is aot_eager but for a max pooling that takes the minimum."""

from __future__ import annotations

from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd

MAX_POOL = torch.ops.aten.max_pool2d_with_indices.default


def min_pool(x: torch.Tensor, *args: Any) -> tuple[torch.Tensor, torch.Tensor]:
    values, indices = MAX_POOL(-x, *args)
    return -values, indices


def swap_pooling(graph: torch.fx.GraphModule, inputs: Any) -> torch.fx.GraphModule:
    for node in graph.graph.nodes:
        if node.target is MAX_POOL:
            node.target = min_pool
    graph.recompile()
    return graph


torch._dynamo.register_backend(aot_autograd(fw_compiler=swap_pooling), name="planted")
