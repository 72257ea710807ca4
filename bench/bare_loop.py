"""Runs programs through a pipeline, one at a time, and compares nothing.

    python bench/bare_loop.py PIPELINE < SOURCES

Prints the calls in those that ran, and the CPU seconds after the first, compilers included.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import warnings
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

EXPORTERS: dict[str, Any] = {
    "onnx": lambda x: torch.onnx.export(x, dynamo=True, verbose=False),
    "aoti": lambda x: torch._inductor.aoti_load_package(
        torch._inductor.aoti_compile_and_package(x)
    ),
}


class Decompose(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op is torch.ops.aten._efficientzerotensor.default:  # Kernels crash on it under a mode.
            op = torch.ops.aten.zeros.default
        decomposes = op in decomposition_table and not op._schema.is_mutable and not op.is_view
        result = decomposition_table[op](*args, **kwargs) if decomposes else NotImplemented
        return op(*args, **kwargs) if result is NotImplemented else result


def run(source: str, pipeline: str) -> None:
    names: dict[str, Any] = {"torch": torch, "__name__": "__main__"}
    exec(source, names)
    program = names["program"]
    if pipeline in EXPORTERS:
        module = type("Module", (torch.nn.Module,), {"forward": lambda _, *xs: program(*xs)})()
        for inputs in names["make_inputs"]():
            EXPORTERS[pipeline](torch.export.export(module, inputs))(*inputs)
        return
    if pipeline not in ("fake", "decomp"):
        torch.compiler.reset()
        program = torch.compile(program, backend=pipeline, dynamic=False)
    for inputs in names["make_inputs"]():
        mode: Any = Decompose() if pipeline == "decomp" else contextlib.nullcontext()
        if pipeline == "fake":
            mode = FakeTensorMode()
            inputs = [mode.from_tensor(x) for x in inputs]
        with mode:
            results = program(*inputs)
            if "make_tangents" in names:
                outputs = results if isinstance(results, tuple) else (results,)
                pairs = zip(outputs, names["make_tangents"](*outputs))
                roots, tangents = zip(*((y, t) for y, t in pairs if t is not None))
                torch.autograd.backward(roots, tangents)


def main(pipeline: str) -> None:
    warnings.simplefilter("ignore")
    if len(entries := json.load(sys.stdin)) > 1:
        # Or each seeding records a stack trace for every device that has not been started.
        for name in vars(torch).keys() & {"cuda", "xpu", "mtia"}:
            getattr(torch, name).manual_seed_all = lambda seed: None
    calls, start = 0, None
    for entry in entries:
        with contextlib.suppress(Exception):
            run(entry["source"], pipeline)
            calls += entry["calls"] if start else 0
        start = start or sum(os.times()[:4])
    print(calls, sum(os.times()[:4]) - (start or 0), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
