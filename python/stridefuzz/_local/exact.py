"""A run in which each call is also made in float64, on the float64 twins of its operands.

Two graphs that mean the same then agree to many more digits than their own dtypes have.
"""

from __future__ import annotations

import functools
import math
import weakref
from dataclasses import dataclass
from typing import Any, Callable, Dict, List, Tuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from stridefuzz._local.ambience import has_drawn_since, random_states
from stridefuzz._local.draws import DRAWS, SEEDS, Placing, drawn
from stridefuzz._local.guarded import LooksInside
from stridefuzz._local.room import make_room
from stridefuzz._local.sketch import Sketch, as_numbers
from stridefuzz._local.trial import plain_parts
from stridefuzz._worker.operators.operator_facts import by_name, traits_of
from stridefuzz._worker.reference.noisy import Call, map_operands
from stridefuzz._worker.reference.randomness import generators
from stridefuzz._worker.reference.shadows import FLOATS, PARTS, can_shadow, widened
from stridefuzz._worker.running.tensors import laid_out_like, unexpanded, whole_storage
from stridefuzz.harness import has_memory

Fingerprint = Tuple[int, float, float]  # Elements, and two sums that no change of layout moves.
# It gets an operator, its operands' storages, and its exact results by their storages.
Listener = Callable[[Any, List[Any], Dict[Any, Tensor]], None]


def fingerprint_of(x: Tensor) -> Fingerprint:
    flat = as_numbers(x).double().nan_to_num(0, 0, 0).clamp(-1e9, 1e9)
    return len(flat), float(flat.abs().sum()), float(flat.clamp(min=0).square().sum())


def with_own_limits(op: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """These take a limit of their operand's dtype for a number that is left out."""
    packet = op.overloadpacket
    is_norm = packet is getattr(torch.ops.aten, "_fused_rms_norm", None)
    if (not is_norm and packet is not torch.ops.aten.nan_to_num) or args[0].dtype not in FLOATS:
        return args, kwargs
    limits = torch.finfo(
        torch.promote_types(args[0].dtype, torch.float32) if is_norm else args[0].dtype
    )
    usual = {"eps": limits.eps} if is_norm else {"posinf": limits.max, "neginf": limits.min}
    given = by_name(op, args, kwargs)
    return (), {**given, **{name: x for name, x in usual.items() if given.get(name) is None}}


@dataclass
class Twin:
    numbers: Tensor | None  # None if the storage itself holds them.
    dtype: torch.dtype


class Exact(LooksInside):
    """Twins go with their storages, and a weight's is made anew for each use.

    A result that is no float is replaced by the exact one, so that the run takes the exact course.
    """

    def __init__(self, moves_constants: bool, placing: Placing, listener: Listener | None) -> None:
        super().__init__()
        self.moves_constants, self.listener = moves_constants, listener
        self.placing = placing
        self.twins: Any = weakref.WeakKeyDictionary()
        # All that has not been computed in float64. It is harmless if the other run has the same.
        self.rounded: set[Any] = set()
        self.has_drawn = False
        self.unmatched_draws: set[str] = set()

    def given(self, inputs: list[Any]) -> Exact:
        for x in filter(has_memory, plain_parts(inputs)):
            self.twins[x.untyped_storage()] = Twin(None, x.dtype)
        return self

    def writes_unseen(self, tensors: list[Tensor]) -> None:
        self.rounded.add("a Triton kernel")
        self.given(tensors)

    def twin_of(self, x: Tensor) -> Twin:
        storage = x.untyped_storage()
        twin: Twin | None = self.twins.get(storage)
        if twin and twin.numbers is not None:
            is_stale = twin.numbers.numel() * twin.dtype.itemsize != storage.nbytes()
            if is_stale or twin.dtype != PARTS.get(x.dtype, x.dtype):
                self.rounded.add("a view as another dtype")
                twin.numbers = None
        if not twin:
            twin = self.twins[storage] = Twin(None, x.dtype)
            if x.dtype in FLOATS and x.any():
                self.rounded.add(fingerprint_of(x))
        return twin

    def wide(self, x: Any, is_kept: bool = False) -> Any:
        if not can_shadow(x):
            return x
        twin = self.twin_of(x)
        if x.dtype not in FLOATS:
            return x
        if twin.numbers is None:
            make_room(8 * x.numel())
            if not is_kept:
                return x.detach().to(widened(x.dtype))
            twin.dtype = PARTS.get(x.dtype, x.dtype)
            twin.numbers = whole_storage(x, twin.dtype).to(torch.float64, copy=True)
        return laid_out_like(x, twin.numbers, widened(x.dtype))

    def read(self, x: Tensor) -> tuple[Sketch, Sketch]:
        """The twin's sketch, and the tensor's own."""
        with _disable_current_modes():
            return Sketch.of(self.wide(x), x.dtype), Sketch.of(x)

    def settle(self, x: Any) -> None:
        """Nothing will be computed from it, so float32 will do, and its twin can go."""
        twin = self.twins.get(x.untyped_storage()) if can_shadow(x) else None
        if twin and twin.numbers is not None and twin.dtype == x.dtype == torch.float32:
            with _disable_current_modes():
                whole_storage(x, x.dtype).copy_(twin.numbers)
            twin.numbers = None

    def store(self, x: Tensor, value: Tensor, is_new: bool) -> None:
        if value.shape != x.shape:
            self.rounded.add("a size that depends on rounding")
            self.given([x])
            return
        if is_new:
            self.twins[x.untyped_storage()] = Twin(None, x.dtype)
        twin = self.twin_of(x)
        if x.dtype not in FLOATS:
            unexpanded(x, x.stride()).copy_(unexpanded(value, x.stride()))
            return
        is_whole = x.untyped_storage().nbytes() == x.numel() * x.element_size()
        fits = value.dtype == torch.float64 and value.stride() == x.stride() and value is not x
        if is_new and is_whole and fits and value.untyped_storage().nbytes() == 8 * x.numel():
            twin.numbers = whole_storage(value, torch.float64)
        else:
            target = self.wide(x, is_kept=True)
            unexpanded(target, x.stride()).copy_(unexpanded(value, x.stride()))

    def values_of(self, call: Call, twins: list[Tensor], real: list[Any], drew: bool) -> list[Any]:
        if str(call.op) in DRAWS:
            supply = iter(twins)
            given = by_name(call.op, *map_operands(Tensor, lambda _: next(supply), call.arguments))
            draw = functools.partial(drawn, real[0], self.placing)
            values = DRAWS[str(call.op)](draw, **given)
            # The real run goes on with these numbers too, so that it differs only by rounding.
            if call.written or all(x is not real[0] for x in call.tensors):
                unexpanded(real[0], real[0].stride()).copy_(unexpanded(values[0], real[0].stride()))
            return values + values[: len(call.written)]
        if drew and str(call.op) not in SEEDS:
            self.unmatched_draws.add(str(call.op))
        if drew or not all(map(can_shadow, call.tensors)):
            self.rounded.update([] if str(call.op) in SEEDS else [str(call.op)])
            return real
        call.arguments = with_own_limits(call.op, *call.arguments)
        values = call.as_exactly_as_it_can(twins)
        if not call.is_wide:
            self.rounded.add(str(call.op))
        if (
            self.moves_constants
            and call.op is torch.ops.aten.full.default
            and real[0].dtype in FLOATS
        ):
            moved = values[0] * (1 + torch.finfo(real[0].dtype).eps / 2)
            return [values[0].where(values[0].real.frac() == 0, moved)]
        return values

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if op.is_view or torch.Tag.inplace_view in op.tags:
            return op(*args, **kwargs)
        if "uninitialised" in traits_of(op):
            return self.fresh(op(*args, **kwargs))
        call = Call(op, args, kwargs)
        is_whole = "observes_layout" in traits_of(op)
        twins = [self.wide(x, is_whole) for x in call.tensors]
        if not call.is_wide:  # A user's kernel may insist on the layout.
            twins = [self.wide(x, is_kept=True) for x in call.tensors]
        may_draw = torch.Tag.nondeterministic_seeded in op.tags or not call.is_wide
        for generator in generators() if may_draw else ():
            generator.manual_seed(0)
        states = random_states() if may_draw else []
        for i in call.written:  # The real call is about to change what its twin is made from.
            x = call.tensors[i]
            twins[i] = self.wide(x, is_kept=True) if x.dtype in FLOATS else x.clone()
        result = call.make()
        real = call.outputs(result, call.tensors)
        drew = may_draw and has_drawn_since(states)
        self.has_drawn |= drew
        values = self.values_of(call, twins, real, drew)
        operands = dict.fromkeys(x.untyped_storage() for x in call.tensors if can_shadow(x))
        pairs = [x for x in zip(real, values) if can_shadow(x[0]) and can_shadow(x[1])]
        if self.listener and pairs:
            self.listener(op, list(operands), {x.untyped_storage(): y for x, y in pairs})
        for x, value in pairs:
            is_new = x.untyped_storage() not in operands
            if is_new or call.written:
                self.store(x, value, is_new)
        is_number = isinstance(result, float) and not math.isnan(result)
        return values[0] if is_number else result

    def fresh(self, x: Tensor) -> Tensor:
        """Code that we cannot see may fill it, and it is then read as it is."""
        if can_shadow(x):
            whole_storage(x, torch.uint8).zero_()
        return x
