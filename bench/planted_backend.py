"""A backend that is aot_eager, but that its max pooling takes the minimum."""

from __future__ import annotations

from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func

MAX_POOL = torch.ops.aten.max_pool2d_with_indices.default


def min_pool(x: torch.Tensor, *args: Any) -> tuple[torch.Tensor, torch.Tensor]:
    values, indices = MAX_POOL(-x, *args)
    return -values, indices


def swap_pooling(graph: torch.fx.GraphModule, inputs: Any) -> Any:
    for node in graph.graph.nodes:
        if node.target is MAX_POOL:
            node.target = min_pool
    graph.recompile()
    return make_boxed_func(graph)


torch._dynamo.register_backend(aot_autograd(fw_compiler=swap_pooling), name="planted")
