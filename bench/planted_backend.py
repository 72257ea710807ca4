"""Backends that are aot_eager but for one operator.

In `planted`, max pooling takes the minimum. In `planted_gelu` and so on, a result is 5% larger.
"""

from __future__ import annotations

import functools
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


def enlarge(op: Any, graph: torch.fx.GraphModule, inputs: Any) -> Any:
    def enlarged(*args: Any, **kwargs: Any) -> Any:
        return op(*args, **kwargs) * 1.05

    for node in graph.graph.nodes:
        if node.target is op:
            node.target = enlarged
    graph.recompile()
    return make_boxed_func(graph)


for name in ("gelu", "silu", "tanh"):
    compiler = functools.partial(enlarge, getattr(torch.ops.aten, name).default)
    torch._dynamo.register_backend(aot_autograd(fw_compiler=compiler), name=f"planted_{name}")
