"""NNSmith's generator and oracle on torch.compile, for which its release has no backend.

    python bench/nnsmith_loop.py BACKEND DIR SECONDS SEED

Prints a line of JSON for each program, and writes a case file for each with wrong results to DIR.
Its start-up, and its probing of operators, are not counted.
"""

from __future__ import annotations

import json
import os
import random
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from nnsmith.difftest import assert_allclose
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model
from nnsmith.narrow_spec import auto_opset
from nnsmith.util import set_seed

CASE = """import sys
sys.path.append({bench!r})
import nnsmith_loop

function, inputs = nnsmith_loop.load({saved!r})

def program(*values):
    return function(dict(zip(inputs, values)))

def make_inputs():
    return [tuple(x.clone() for x in inputs.values())]
"""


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


def inputs_of(oracle: Any) -> dict[str, Any]:
    return {name: torch.from_numpy(x) for name, x in oracle.input.items()}


def is_wrong(model: Any, oracle: Any, backend: str | None) -> bool:
    """With no error. No backend means eager."""
    torch.compiler.reset()
    program = as_function(model)
    if backend:
        program = torch.compile(program, backend=backend, dynamic=False)
    try:
        with torch.no_grad():
            outputs = program(inputs_of(oracle))
    except Exception:
        return False
    ours = {name: x.detach().resolve_conj().numpy() for name, x in outputs.items()}
    try:
        assert_allclose(ours, oracle.output, "ours", "eager", equal_nan=True)
    except AssertionError:
        return True
    return False


def save_case(path: Path, model: Any, oracle: Any) -> str:
    saved = str(path.with_suffix(".pt"))
    torch.save((model.torch_model.ir, model.torch_model.state_dict(), inputs_of(oracle)), saved)
    path.write_text(CASE.format(bench=str(Path(__file__).resolve().parent), saved=saved))
    return str(path)


def load(saved: str) -> tuple[Any, dict[str, Any]]:
    graph, weights, inputs = torch.load(saved, weights_only=False)
    model = Model.init("torch", backend_target="cpu").from_gir(graph)
    model.torch_model.load_state_dict(weights, strict=False)
    model.torch_model.eval().requires_grad_(False)
    return as_function(model), inputs


def main(backend: str, folder: str, seconds: str, seed: str) -> None:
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
        case = None
        if is_wrong(model, oracle, backend) and not is_wrong(model, oracle, None):
            case = save_case(Path(folder) / f"case_{random.getrandbits(32)}.py", model, oracle)
        at = sum(os.times()[:4]) - start
        print(json.dumps({"at": at, "calls": graph.n_compute_inst(), "case": case}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
