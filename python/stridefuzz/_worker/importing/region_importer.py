"""Stand-ins for cond, vmap and the rest, which write a case's regions down.

Each block runs once. The results have the right sizes and dtypes, and values that mean nothing.
"""

from __future__ import annotations

import contextlib
import importlib
import types
from typing import Any, Iterator, Sequence
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_flatten, tree_unflatten

from stridefuzz._worker.running.case import Function, as_list

HOMES = {
    "cond": ["torch"],
    "while_loop": ["torch"],
    "scan": ["torch._higher_order_ops"],
    "vmap": ["torch", "torch.func"],
    "grad": ["torch.func"],
    "jvp": ["torch.func"],
    "autocast": ["torch", "torch.amp"],
    "checkpoint": ["torch.utils.checkpoint"],
}


def tensors_in(values: Any) -> list[Tensor]:
    return [x for x in tree_flatten(values)[0] if isinstance(x, Tensor)]


def replaced(values: Any, tensors: Sequence[Tensor]) -> Any:
    leaves, structure = tree_flatten(values)
    supply = iter(tensors)
    return tree_unflatten([next(supply) if isinstance(x, Tensor) else x for x in leaves], structure)


class RegionImporter:
    def __init__(self, write: Function, tensors_in_scope: Function) -> None:
        """`write(op, args, kwargs, results)` adds a statement."""
        self.write, self.tensors_in_scope = write, tensors_in_scope

    def delimit(
        self, op: str, taken: Any, like: Any, change: Function = lambda x: x, **kwargs: Any
    ) -> Any:
        """Its results are new tensors, each made by `change` from one in `like`."""
        with _disable_current_modes():
            results = [change(x).clone() for x in tensors_in(like)]
        self.write(f"higher_order.{op}", tensors_in(taken), kwargs, results)
        return replaced(like, results)

    def cond(self, flag: Any, if_true: Function, if_false: Function, operands: Any = ()) -> Any:
        flag = torch.as_tensor(flag)
        taken = tensors_in(operands) or [flag]  # A block has at least one parameter.

        def run(branch: Function, parameters: list[Tensor]) -> Any:
            return branch(*replaced(operands, parameters))

        first = run(if_true, self.delimit("cond.begin", [flag, taken], taken))
        second = run(if_false, self.delimit("cond.next", first, taken))
        return self.delimit("cond.end", second, second)

    def while_loop(self, goes_on: Function, body: Function, state: Any) -> Any:
        flag = goes_on(*self.delimit("while_loop.begin", state, state))
        carried = body(*self.delimit("while_loop.next", flag, state))
        return self.delimit("while_loop.end", carried, carried)

    def scan(self, combine: Function, carry: Tensor, steps: Tensor) -> Any:
        with _disable_current_modes():
            first = steps[0]
        carry, y = combine(*self.delimit("scan.begin", (carry, steps), (carry, first)))
        with _disable_current_modes():
            stacked = y.expand(len(steps), *y.shape)
        return self.delimit("scan.end", (carry, y), (carry, stacked))

    def vmap(self, function: Function, in_dims: Any = 0) -> Function:
        def mapped(*args: Any) -> Any:
            dims = in_dims if isinstance(in_dims, tuple) else [in_dims] * len(args)
            (dim,) = set(dims) - {None}
            taken = [x for x, own in zip(args, dims) if own is not None]
            count = tensors_in(taken)[0].size(dim)
            slices = iter(
                self.delimit("vmap.begin", taken, taken, lambda x: x.select(dim, 0), in_dims=dim)
            )
            y = function(*(x if own is None else next(slices) for x, own in zip(args, dims)))
            return self.delimit("vmap.end", y, y, lambda x: x.expand(count, *x.shape))

        return mapped

    def grad(self, function: Function) -> Function:
        def gradient(x: Any, *others: Any) -> Any:
            return self.delimit("grad.end", function(self.delimit("grad.begin", x, x), *others), x)

        return gradient

    def jvp(self, function: Function, primals: Any, tangents: Any) -> Any:
        y = function(*self.delimit("jvp.begin", (primals, tangents), primals))
        return self.delimit("jvp.end", y, (y, y))

    def checkpoint(self, function: Function, *args: Any, use_reentrant: bool = False) -> Any:
        y = function(*self.delimit("checkpoint.begin", args, args))
        return self.delimit("checkpoint.end", y, y)

    @contextlib.contextmanager
    def autocast(
        self, device_type: str, dtype: Any = None, enabled: bool = True, cache_enabled: Any = None
    ) -> Iterator[None]:
        """A `with` names neither operands nor results, so it gives all that it makes."""
        before = self.tensors_in_scope()
        self.delimit("autocast.begin", before[:1], before[:1], enabled=enabled)
        yield
        made = self.tensors_in_scope()[len(before) :]
        self.write("higher_order.autocast.end", made, {}, made)

    def apply(self, function: Any, *args: Any) -> Any:
        """Of an autograd.Function that saves nothing but its arguments."""
        given = self.delimit("function.begin", args, args)
        saved: list[Tensor] = []
        ctx = types.SimpleNamespace(
            save_for_backward=lambda *tensors: saved.extend(tensors),
            needs_input_grad=[isinstance(x, Tensor) for x in args],
        )
        if function.setup_context is torch.autograd.Function.setup_context:
            y = function.forward(ctx, *given)
        else:
            y = function.forward(*given)
            function.setup_context(ctx, given, y)
        gradients, again = self.delimit("function.next", y, (as_list(y), tensors_in(args)))
        twins = dict(zip(map(id, tensors_in(given)), again))
        ctx.saved_tensors = tuple(twins[id(x)] for x in saved)
        return self.delimit("function.end", function.backward(ctx, *gradients), y)

    @contextlib.contextmanager
    def in_place_of_pytorchs(self, names: dict[str, Any]) -> Iterator[None]:
        """Replaces PyTorch's functions in their modules, and among a case file's `names`."""
        with contextlib.ExitStack() as stack:
            for name, homes in HOMES.items():
                for home in map(importlib.import_module, homes):
                    if real := getattr(home, name, None):
                        imported = {k: getattr(self, name) for k, x in names.items() if x is real}
                        stack.enter_context(mock.patch.dict(names, imported))
                        stack.enter_context(mock.patch.object(home, name, getattr(self, name)))
            apply: Any = classmethod(lambda function, *args: self.apply(function, *args))
            stack.enter_context(mock.patch.object(torch.autograd.Function, "apply", apply))
            yield
