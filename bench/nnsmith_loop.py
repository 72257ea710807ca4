"""NNSmith's generator and oracle on torch.compile, for which its release has no backend.

    python bench/nnsmith_loop.py BACKEND SECONDS SEED

Prints a line of JSON for each program. Its start-up, and its probing of operators, are not counted.
"""

from __future__ import annotations

import json
import os
import random
import re
import sys
import warnings
from typing import Any

import torch
from nnsmith.difftest import assert_allclose
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model
from nnsmith.narrow_spec import auto_opset
from nnsmith.util import set_seed


def as_function(model: Any) -> Any:
    """Without the self-checks of its forward(), at which Dynamo would break the graph."""
    steps = [step[:3] for step in model.torch_model.instructions]
    wanted = list(model.output_like)

    def program(values: dict[str, Any]) -> dict[str, Any]:
        for call, operands, names in steps:
            results = call(*[values[name] for name in operands])
            for name, result in zip(names, results if isinstance(results, list) else [results]):
                values[name] = result
        return {name: values[name] for name in wanted}

    return lambda inputs: program(dict(inputs))


def cause_in(model: Any, oracle: Any, backend: str | None) -> str | None:
    """An error's words, or the operator whose result is wrong. No backend means eager."""
    torch.compiler.reset()
    inputs = {name: torch.from_numpy(x) for name, x in oracle.input.items()}
    program = as_function(model)
    if backend:
        program = torch.compile(program, backend=backend, dynamic=False)
    try:
        with torch.no_grad():
            outputs = program(inputs)
    except Exception as error:
        return re.sub(r"\d+", "", f"{type(error).__name__}: {error}".partition("\n")[0])[:120]
    for _, _, names, op in model.torch_model.instructions:
        for name in outputs.keys() & names:
            ours = {name: outputs[name].detach().resolve_conj().numpy()}
            try:
                assert_allclose(ours, {name: oracle.output[name]}, "ours", "eager", equal_nan=True)
            except AssertionError:
                return f"values of {op.name()}"
    return None


def main(backend: str, seconds: str, seed: str) -> None:
    warnings.simplefilter("ignore")
    model_type = Model.init("torch", backend_target="cpu")
    model_type.add_seed_setter()
    opset = auto_opset(model_type)
    set_seed(int(seed))
    torch.compile(torch.sin, backend=backend)(torch.ones(3))
    start = sum(os.times()[:4])
    while sum(os.times()[:4]) - start < float(seconds):
        try:
            graph = model_gen(
                opset, method="symbolic-cinit", seed=random.getrandbits(32), max_nodes=8
            ).make_concrete()
            model = model_type.from_gir(graph)
            model.refine_weights()
            oracle = model.make_oracle()
        except Exception:
            continue
        cause = cause_in(model, oracle, backend)
        if cause and cause_in(model, oracle, None):  # Eager does not repeat it either.
            cause = None
        at = sum(os.times()[:4]) - start
        print(json.dumps({"at": at, "calls": graph.n_compute_inst(), "cause": cause}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
