"""Runs a program while it is being generated, for the operators that only this Python has.

fuzz/workers/worker_evaluator.cpp sends one statement at a time.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.running import gpu
from stridefuzz._worker.running.facts import kind_of_data
from stridefuzz._worker.running.tensors import Snapshot, is_strided


def geometry_of(x: Tensor) -> dict[str, Any]:
    return {"sizes": list(x.shape), "strides": list(x.stride())}


def described(x: Any, operands: dict[str, Any]) -> dict[str, Any] | None:
    if isinstance(x, (tuple, list)) or (isinstance(x, Tensor) and not is_strided(x)):
        raise TypeError("a program cannot hold its result, which is nested, sparse or quantized")
    snapshot = Snapshot.of(x, is_final=True)
    if not snapshot:
        return None
    base = x if x._base is None else x._base
    is_cut_off = x._base is not None and not x.grad_fn  # It was taken under no_grad.
    facts = {**snapshot.metadata, "requires_grad": x.requires_grad and not is_cut_off}
    if snapshot.values is not None and not snapshot.values.isfinite().all():
        facts["range"] = [-torch.finfo().max, torch.finfo().max]
    else:
        facts.update(kind_of_data(snapshot))
    own = snapshot.storage._cdata
    tensors = {name: y for name, y in operands.items() if torch.is_tensor(y) and is_strided(y)}
    aliased = (name for name, y in tensors.items() if y.untyped_storage()._cdata == own)
    return {
        "facts": facts,
        "base": geometry_of(base),
        "is_leaf": base.requires_grad and base.is_leaf,
        "operand": next(aliased, ""),
    }


class Evaluator:
    def __init__(self) -> None:
        self.scopes: list[dict[str, Any]] = []  # One for each binding.

    def run(
        self, source: str, bindings: list[Any], restarts: bool, name: str, operands: list[str]
    ) -> dict[str, Any]:
        """Tells of what the source assigns to `name`. Its items get the names name_0, name_1..."""
        if restarts or len(self.scopes) != len(bindings):
            self.scopes = [{"torch": torch} for _ in bindings]
            torch.manual_seed(0)
        code = compile(source, "<statement>", "exec")
        rows, unpacks = [], False
        try:
            for scope, symbols in zip(self.scopes, bindings):
                scope.update(symbols)
                exec(code, scope)
                gpu.synchronize()
                unpacks = isinstance(scope.get(name), (tuple, list))
                results = scope[name] if unpacks else [scope.get(name)]
                scope.update({f"{name}_{i}": y for i, y in enumerate(results) if unpacks})
                rows.append([described(y, {x: scope[x] for x in operands}) for y in results])
        except Exception as error:
            gpu.synchronize()
            return {"complaint": f"{type(error).__name__}: {error}"}
        return {"results": rows, "unpacks": unpacks}
