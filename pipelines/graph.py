"""Runs the graphs of a trace() that another source defines."""

from typing import Any

import holes as hole
import torch

if hole.dynamic and not hole.one_binding:
    graphs: Any = []

    def meets_guards(graph: Any, inputs: Any) -> Any:
        fakes = [node.meta["val"] for node in graph.graph.nodes if node.op == "placeholder"]
        try:
            mode: Any = torch._guards.detect_fake_mode(fakes)
            return mode.shape_env.evaluate_guards_for_args(fakes, inputs, ignore_static=False)
        except Exception:
            return False


def traced(*inputs: Any) -> Any:
    if hole.dynamic and not hole.one_binding:
        if not graphs or not meets_guards(graphs[-1], inputs):
            graphs.append(hole.trace(inputs))
        return graphs[-1](*inputs)
    else:
        return hole.trace(inputs)(*inputs)


def run(observe: Any, program: Any, inputs: Any) -> Any:
    if hole.keeps_state:
        return observe(hole.trace(hole.inputs), hole.inputs)
    else:
        return observe(traced, hole.inputs)
