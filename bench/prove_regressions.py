"""Shows that each regression's call is right in PyTorch as it is, and silently wrong with it.

Takes names of regressions or of tables. Without any, it tries all.
"""

from __future__ import annotations

import multiprocessing
import os
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch._inductor.config
from torch._inductor.utils import fresh_cache
from torch.utils._pytree import tree_leaves, tree_map_only

from regressions.plant import REGRESSIONS, Regression, plant

sys.path.insert(0, str(Path(__file__).parents[1] / "pipelines"))
WRONG = 3  # An exit code.


def yielded_by(script: str, how: list[str], compiles: bool) -> list[Any]:
    def compile_with_caches(function: Any) -> Any:
        torch._dynamo.reset()
        return torch.compile(function)

    torch.manual_seed(0)
    torch._dynamo.reset()
    names: dict[str, Any] = {"torch": torch, "F": torch.nn.functional, "__name__": __name__}
    exec(script, names)
    way = compile_with_caches if "cached" in how else partial(torch.compile, backend="aot_eager")
    with fresh_cache(), torch._inductor.config.patch(fx_graph_cache=True):
        torch._functorch.config.enable_autograd_cache = "cached" in how
        steps = names["scenario"](way if compiles else lambda function: function)
        return [tree_map_only(torch.Tensor, lambda x: x.detach().clone(), x) for x in steps]


def results(regression: Regression, compiles: bool) -> list[Any]:
    if "script" in regression:
        return yielded_by(regression["script"], regression.get("how", []), compiles)
    names = {"torch": torch, "F": torch.nn.functional, "aten": torch.ops.aten}
    how, function = regression.get("how", []), eval(regression["call"], names)
    torch.manual_seed(0)
    inputs = eval(f"[{regression['inputs']}]", names)
    leaves = [x for x in inputs if torch.is_tensor(x) and x.is_floating_point()]
    leaves = [x.requires_grad_() for x in leaves if "backward" in how]
    if compiles:
        from simulator.lowering import backend

        torch._dynamo.reset()
        chosen = backend if "triton" in how else "inductor"
        options = regression.get("options")
        function = torch.compile(
            function, backend=chosen, dynamic="dynamic" in how, options=options
        )
    outputs = tree_leaves(function(*inputs))
    if roots := [x for x in outputs if x.requires_grad]:
        torch.manual_seed(1)
        torch.autograd.backward(roots, [torch.randn(x.shape, dtype=x.dtype) for x in roots])
    return [*outputs, *inputs, *(x.grad for x in leaves)]


def agrees(regression: Regression) -> bool:
    actual, expected = results(regression, compiles=True), results(regression, compiles=False)
    try:
        torch.testing.assert_close(actual, expected, rtol=0.02, atol=1e-3, equal_nan=True)
    except AssertionError:
        return False
    return True


def outcome_of(name: str, is_planted: bool) -> str:
    """In a process of its own, since PyTorch caches what it has simplified."""

    def run() -> None:
        torch.set_num_threads(1)  # Or autograd's threads race to renew the forked thread pool.
        plant([name] if is_planted else [])
        sys.exit(0 if agrees(REGRESSIONS[name]) else WRONG)

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    return {0: "right", WRONG: "wrong", None: ""}.get(child.exitcode, "fatal")


def main(*chosen: str) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(tempfile.gettempdir(), "regressions")
    torch._inductor.config.compile_threads = 1
    torch._inductor.config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False
    agrees({"call": "lambda x: x.sin() + x", "inputs": "torch.ones(2)"})  # Each child starts warm.
    names = [x for x, y in REGRESSIONS.items() if not chosen or {x, y["table"]} & {*chosen}]
    failed = 0
    for name in names:
        without, with_it = outcome_of(name, False), outcome_of(name, True)
        if (without, with_it) != ("right", "wrong"):
            failed += 1
            print(f"{name}: its call is {without} without it, and {with_it} with it", flush=True)
    print(f"{len(names) - failed} of {len(names)} are shown")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main(*sys.argv[1:])
