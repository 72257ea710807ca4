"""Eager runs of a graph that stop short of anything that the caller could notice."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch._higher_order_ops import effects

from stridefuzz._local.draws import DRAWS
from stridefuzz._local.measure import NotChecked
from stridefuzz._local.room import make_room
from stridefuzz._local.trial import Trial, plain_parts
from stridefuzz._worker.operators.operator_facts import traits_of, written_operands
from stridefuzz._worker.reference.randomness import Randomness, is_users_kernel
from stridefuzz._worker.running.pipeline import Interposer
from stridefuzz._worker.running.regions import PLAIN_OPERATORS
from stridefuzz.harness import address_of, has_memory, inner_tensors

COLLECTIVES = ("c10d", "_c10d_functional", "c10d_functional", "_c10d_functional_autograd")
DENSE = torch._C.DispatchKey.CompositeExplicitAutograd
# Checkpointing draws the same numbers twice by these. In an exact run every draw is the same.
WITH_RANDOM_STATE: dict[str, Any] = {
    "run_and_save_rng_state": lambda op, *args, **keys: (torch.get_rng_state(), op(*args, **keys)),
    "run_with_rng_state": lambda state, op, *args, **keys: op(*args, **keys),
    "graphsafe_run_with_rng_state": lambda op, *args, rng_state, **keys: op(*args, **keys),
}


class WritesWeights(Exception):
    """The trial has to be made again, with copies of them."""


def has_effects(op: Any) -> bool:
    """Some releases also ask for the call's arguments, to find script objects among them."""
    ask: Any = effects.has_effects
    return bool(ask(op) if ask.__code__.co_argcount == 1 else ask(op, (), {}))


def launches_kernel(op: Any) -> bool:
    """A user's Triton kernel, which writes to tensors behind the dispatcher's back."""
    kernels = torch._higher_order_ops.triton_kernel_wrap
    return op is kernels.triton_kernel_wrapper_mutation


class LooksInside(Interposer):
    """It sees the calls in each higher-order operator that has a plain form."""

    sees_inside_wrappers = True

    def writes_unseen(self, tensors: list[Tensor]) -> None:
        raise NotImplementedError

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(op, torch._ops.HigherOrderOperator) or op.name() in PLAIN_OPERATORS:
            is_wrapped = isinstance(args, tuple) and any(
                map(inner_tensors, (kwargs or {}).values())
            )
            return (
                NotImplemented
                if is_wrapped
                else super().__torch_dispatch__(op, types, args, kwargs)
            )
        if launches_kernel(op):
            self.writes_unseen(plain_parts([args, kwargs]))
            return op(*args, **(kwargs or {}))
        if op.name() in WITH_RANDOM_STATE:
            with self:
                return WITH_RANDOM_STATE[op.name()](*args, **(kwargs or {}))
        if DENSE not in op.py_kernels:
            raise NotChecked(f"{op.name()} cannot be looked into")
        with self:
            return op.py_kernels[DENSE](*args, **(kwargs or {}))


def call_users_kernel(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Checks do not put Python's and NumPy's generators back, as other threads often use those."""
    before = Randomness()
    result = op(*args, **kwargs)
    # A kernel that gives the same again has left the drawing to such a thread.
    if before.has_moved_outside_pytorch() and (
        written_operands(op, args, kwargs)
        or not all(map(torch.equal, plain_parts(result), plain_parts(op(*args, **kwargs))))
    ):
        before.apply()
        raise NotChecked(f"it cannot be run twice, since {op} draws from Python or NumPy")
    return result


class Guarded(LooksInside):
    """Also tells the trial which of its inputs are written to."""

    def __init__(self, trial: Trial, inputs: list[Any]) -> None:
        super().__init__()
        self.trial = trial
        self.leaves: dict[int, list[int]] = {}
        for i, x in enumerate(inputs):
            for part in filter(has_memory, plain_parts(x)):
                self.leaves.setdefault(address_of(part), []).append(i)

    def writes_unseen(self, tensors: list[Tensor]) -> None:
        for address in map(address_of, filter(has_memory, tensors)):
            if address in self.trial.weights:
                raise WritesWeights
            self.trial.written.update(self.leaves.get(address, []))

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # The effect of the one is only to raise.
        if op is not torch.ops.aten._linalg_check_errors.default and has_effects(op):
            raise NotChecked(f"it cannot be run twice, since {op} has a side effect")
        return super().__torch_dispatch__(op, types, args, kwargs)

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if op.namespace in COLLECTIVES:
            raise NotChecked("it cannot be run twice, since it talks to other processes")
        if op is torch.ops.inductor.resize_storage_bytes_.default:
            raise NotChecked("it cannot be run twice, since it frees the memory of an input")
        if torch.Tag.inplace_view not in op.tags:
            self.writes_unseen(written_operands(op, args, kwargs))
        result = call_users_kernel(op, args, kwargs) if is_users_kernel(op) else op(*args, **kwargs)
        if str(op) in DRAWS and not all(x.is_contiguous() for x in plain_parts([args, result])):
            self.trial.has_permuted_draw = True
        if isinstance(result, Tensor) and not op.is_view:
            make_room(result.numel() * result.element_size())
            # The exact run has zeros here, so what depends on these counts as unstable.
            if "uninitialised" in traits_of(op):
                result.fill_(torch.nan if result.is_floating_point() else 1)
        return result
