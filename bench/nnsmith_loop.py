"""NNSmith's generator and oracle on torch.compile, for which its release has no backend.

    nnsmith_loop.py search BACKEND DIR SECONDS SEED
    nnsmith_loop.py again CASE...

`search` prints a line of JSON for each program, and writes a case file to DIR for each with wrong
results or a new error. Its start-up, and its probing of operators, are not counted. `again` says of
each case whether it fails in Inductor. Both plant the regressions that $REGRESSIONS names.
"""

from __future__ import annotations

import importlib
import json
import os
import random
import re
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

WRONG = "wrong"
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


def results_of(program: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    with torch.no_grad():
        outputs = program({name: x.clone() for name, x in inputs.items()})
    return {name: x.detach().resolve_conj().numpy() for name, x in outputs.items()}


def fault_of(program: Any, inputs: dict[str, Any], expected: Any, backend: str | None) -> str:
    """It is empty, WRONG, or an error without its numbers. No backend means eager."""
    torch.compiler.reset()
    if backend:
        program = torch.compile(program, backend=backend, dynamic=False)
    try:
        actual = results_of(program, inputs)
    except Exception as error:
        return re.sub(r"\d+", "", f"{type(error).__name__}: {error}")[:100]
    try:
        assert_allclose(actual, expected, "ours", "eager", equal_nan=True)
    except AssertionError:
        return WRONG
    return ""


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


def again(*cases: str) -> None:
    for case in cases:
        program, inputs = load(str(Path(case).with_suffix(".pt")))
        fault = fault_of(program, inputs, results_of(program, inputs), "inductor")
        print("fails" if fault else "passes", flush=True)


def search(backend: str, folder: str, seconds: str, seed: str) -> None:
    errors: set[str] = set()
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
        case, run = None, (as_function(model), inputs_of(oracle), oracle.output)
        fault = fault_of(*run, backend)
        if fault and fault not in errors and not fault_of(*run, None):
            case = save_case(Path(folder) / f"case_{random.getrandbits(32)}.py", model, oracle)
            errors |= {fault} - {WRONG}
        at = sum(os.times()[:4]) - start
        said = {"at": at, "calls": graph.n_compute_inst(), "case": case, "error": fault != WRONG}
        print(json.dumps(said), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    importlib.import_module("regressions.plant")
    if sys.argv[1] == "again":
        again(*sys.argv[2:])
    else:
        search(*sys.argv[2:])
