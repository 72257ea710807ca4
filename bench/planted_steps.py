"""Trains a model again and again, each time with one kernel or one node made slightly wrong.

    python bench/planted_steps.py kernel|pass|backend DTYPE PHASE TRIES

Each try prints its name and the line that was spoilt. The model cannot be pickled, so that `watch`
spends no time on minimising.
"""

from __future__ import annotations

import contextlib
import random
import re
import sys
import threading
from typing import Any, Iterator
from unittest import mock

import torch
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._inductor import config, ir
from torch._inductor.scheduler import Scheduler
from torch._inductor.virtualized import V, ops
from torch.nn import functional

IN_KERNEL, IN_GRAPH = 1.005, 1.02


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.Lock()
        self.conv, self.batch_norm = nn.Conv1d(8, 32, 3, padding=1), nn.BatchNorm1d(32)
        self.norms = nn.ModuleList([nn.LayerNorm(32), nn.RMSNorm(32)])
        self.qkv, self.up, self.down = nn.Linear(32, 96), nn.Linear(32, 128), nn.Linear(64, 32)

    def forward(self, x: torch.Tensor) -> Any:
        x = self.conv(x)
        x = self.batch_norm(x)
        x = functional.gelu(x).mT
        h = self.norms[0](x)
        q, k, v = self.qkv(h).chunk(3, -1)
        scores = q.tanh() @ k.mT
        scores = scores.softmax(-1)
        x = x + scores @ v
        h = self.norms[1](x)
        gate, h = self.up(h).chunk(2, -1)
        h = functional.silu(gate) * h
        return torch.sigmoid(x + self.down(h))


def line_of(node: Any) -> int | None:
    lines = re.findall(
        rf'File "{re.escape(__file__)}", line (\d+)', getattr(node, "stack_trace", "") or ""
    )
    return int(lines[-1]) if lines else None


class Plant:
    def __init__(self, phase: str, number: int) -> None:
        self.is_backward, self.random = phase == "backward", random.Random(number)
        self.line: int | None = None

    def in_graph(self, graph: torch.fx.Graph) -> None:
        is_backward = any(x.name.startswith("tangents") for x in graph.find_nodes(op="placeholder"))
        if is_backward != self.is_backward:
            return
        nodes = [
            x
            for x in graph.nodes
            if torch.Tag.pointwise in getattr(x.target, "tags", ())
            and x.meta["val"].is_floating_point()
            and x.meta["val"].numel() > 1000
            and line_of(x)
        ]
        node = self.random.choice(nodes)
        with graph.inserting_after(node):
            scaled = graph.call_function(torch.ops.aten.mul.Tensor, (node, IN_GRAPH))
        scaled.meta.update(node.meta)
        node.replace_all_uses_with(scaled, delete_user_cb=lambda x: x is not scaled)
        self.line = line_of(node)

    def backend(self, module: torch.fx.GraphModule, inputs: Any) -> Any:
        self.in_graph(module.graph)
        module.recompile()
        return make_boxed_func(module)

    @contextlib.contextmanager
    def in_kernel(self) -> Iterator[None]:
        usual, store = Scheduler.__init__, ir.Pointwise.store_output
        chosen: list[str] = []

        def choose(scheduler: Scheduler, nodes: list[Any]) -> None:
            chosen.clear()
            if V.graph.is_backward == self.is_backward:
                buffers = [x for x in nodes if isinstance(getattr(x, "data", None), ir.Pointwise)]
                buffers = [x for x in buffers if x.get_dtype().is_floating_point]
                buffer = self.random.choice([x for x in buffers if line_of(x.get_origin_node())])
                chosen.append(buffer.get_name())
                self.line = line_of(buffer.get_origin_node())
                buffer.get_default_sizes_body.clear_cache(buffer)
            usual(scheduler, nodes)

        def spoilt(loops: Any, name: str, indexer: Any, index: Any) -> Any:
            if name not in chosen:
                return store(loops, name, indexer, index)
            value = ops.mul(loops.make_loader()(index), ops.constant(IN_KERNEL, torch.float32))
            return ops.store(name, indexer(index), value)

        spoiling = mock.patch.object(ir.Pointwise, "store_output", spoilt)
        with mock.patch.object(Scheduler, "__init__", choose), spoiling:
            yield


def main(where: str, dtype: str, phase: str, tries: str) -> None:
    config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False
    for number in range(int(tries)):
        torch._dynamo.reset()
        torch.manual_seed(number)
        plant = Plant(phase, number)
        name = f"{where}_{dtype}_{phase}_{number}"
        model = type(name, (Model,), {})().to(getattr(torch, dtype))
        config.post_grad_custom_post_pass = plant.in_graph if where == "pass" else None
        backend = aot_autograd(fw_compiler=plant.backend) if where == "backend" else "inductor"
        with plant.in_kernel() if where == "kernel" else contextlib.nullcontext():
            y = torch.compile(model, backend=backend)(
                torch.randn(4, 8, 24).to(getattr(torch, dtype))
            )
            y.backward(torch.randn_like(y))
        print(name, plant.line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
