"""Runs from which the oracle learns how far rounding can move each element.

The program runs as it is. Beside each call, the same is computed in float64 on its operands'
shadows, with noise the size of that call's own rounding errors.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from typing import Any, Callable, ContextManager, Sequence

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from stridefuzz._worker.operators.operator_facts import (
    is_exactly_specified,
    traits_of,
    written_operands,
)
from stridefuzz._worker.reference.kinks import (
    CHOICES,
    KINKS,
    RELU_BACKWARD,
    Picker,
    has_turned,
    moved_by_errors,
    residues_cleared,
    with_ties_falling_alike,
    with_turns,
)
from stridefuzz._worker.reference.randomness import (
    Randomness,
    is_users_kernel,
    redrawn_elements,
)
from stridefuzz._worker.reference.reductions import (
    SOFTMAX,
    as_attention_recomputes,
    with_early_overflow,
    with_errors_of_sum,
)
from stridefuzz._worker.reference.shadows import (
    FLOATS,
    Arithmetic,
    Shadows,
    can_shadow,
    epsilon_of,
    widened,
)
from stridefuzz._worker.reference.unspecified import (
    overflowed,
    with_signed_nans,
    with_undefined_casts_moved,
    without_denormals,
)
from stridefuzz._worker.running.case import Function, as_list
from stridefuzz._worker.running.gpu import random_state
from stridefuzz._worker.running.pipeline import Interposer
from stridefuzz._worker.running.tensors import laid_out_like, whole_storage

# (seed, sign) of the noise. The first run has none. Each pattern runs with both signs, so that a
# tie or a value on a threshold is sure to fall both ways.
NOISES = [(0, 0), (1, 1), (1, -1), (2, 1), (2, -1)]
MANY_ELEMENTS = 1 << 20  # Among so many, one pattern tells the usual spread well enough.
NEAR_ZERO = 1e-6


def map_operands(kind: type, change: Function, arguments: Any) -> Any:
    """For a dispatcher call's arguments, and many times as quick as PyTorch's tree_map_only."""
    if isinstance(arguments, kind):
        return change(arguments)
    if isinstance(arguments, (list, tuple)):
        return type(arguments)([map_operands(kind, change, x) for x in arguments])
    if isinstance(arguments, dict):
        return {name: map_operands(kind, change, x) for name, x in arguments.items()}
    return arguments


def copy_as(x: Tensor, dtype: torch.dtype) -> Tensor:
    return laid_out_like(x, whole_storage(x, x.dtype).to(dtype, copy=True), dtype)


class Call:
    """A dispatcher call that can be made on other tensors. Its outputs include those it writes."""

    def __init__(self, op: Any, args: Any, kwargs: dict[str, Any]) -> None:
        self.op, self.arguments = op, (args, kwargs)
        self.tensors: list[Tensor] = []
        map_operands(Tensor, self.tensors.append, self.arguments)
        written = {id(x) for x in written_operands(op, args, kwargs)}
        self.written = [i for i, x in enumerate(self.tensors) if id(x) in written]
        # A user's kernel may read any tensor as float32, and say nothing.
        self.is_wide = not is_users_kernel(op)
        self.storages_before: dict[int, Tensor] = {}  # Those that a user's kernel has changed.
        self.as_at_first: Callable[[], ContextManager[None]] = contextlib.nullcontext

    def make(self) -> Any:
        """The real call. A user's kernel may also write to an operand, and say nothing."""
        args, kwargs = self.arguments
        watched = [] if self.is_wide else [x for x in enumerate(self.tensors) if can_shadow(x[1])]
        before = {i: whole_storage(x, torch.uint8).clone() for i, x in watched}
        result = self.op(*args, **kwargs)
        changed = {i for i, x in watched if not whole_storage(x, torch.uint8).equal(before[i])}
        self.written = sorted({*self.written, *changed})
        self.storages_before = {i: before[i] for i in changed}
        return result

    def generators(self) -> list[torch.Generator]:
        given: list[torch.Generator] = []
        map_operands(torch.Generator, given.append, self.arguments)
        return given

    def random_state(self) -> list[list[int]]:
        return [*random_state(self.tensors), *(x.get_state().tolist() for x in self.generators())]

    def outputs(self, result: Any, tensors: Sequence[Tensor]) -> list[Any]:
        return [*as_list(result), *(tensors[i] for i in self.written)]

    def on(self, twins: Sequence[Tensor], function: Function | None = None) -> list[Any]:
        tensors = [
            x if self.is_wide and i not in self.written else copy_as(x, self.dtype_for(i))
            for i, x in enumerate(twins)
        ]
        supply = iter(tensors)
        arguments = map_operands(Tensor, lambda _: next(supply), self.arguments)
        args, kwargs = map_operands(torch.dtype, widened, arguments) if self.is_wide else arguments
        with self.as_at_first():
            return self.outputs((function or self.op)(*args, **kwargs), tensors)

    def on_other(self, first: Tensor) -> Any:
        """Its first result, with another first operand."""
        return self.on([first, *self.tensors[1:]])[0]

    def dtype_for(self, index: int) -> torch.dtype:
        dtype = self.tensors[index].dtype
        return widened(dtype) if self.is_wide else dtype

    def changed(self, twin: Tensor, change: Function) -> Tensor:
        """A dense copy, unless the kernel may insist on the layout or that would be far larger."""
        is_expanded = 0 in twin.stride() and twin.numel() > MANY_ELEMENTS
        if self.is_wide and not is_expanded:
            dense: Tensor = change(twin)
            # A kernel that mistakes the strides of `out` would write past the end of this copy.
            return dense.contiguous() if "has_out" in traits_of(self.op) else dense
        return laid_out_like(twin, change(whole_storage(twin, twin.dtype)), twin.dtype)

    def as_exactly_as_it_can(self, twins: Sequence[Tensor]) -> list[Any]:
        with contextlib.suppress(Exception):
            return self.on(twins)
        self.is_wide = False  # Its kernel takes no float64.
        return self.on(twins)


def moved_alike(results: list[Any], calm: list[Any], noisy: list[Any]) -> list[Any]:
    """Each result, changed as the noise changed `calm` into `noisy`."""

    def move(exact: Any, before: Any, after: Any) -> Any:
        if not all(can_shadow(x) and x.shape == exact.shape for x in (exact, before, after)):
            return exact
        if exact.dtype not in FLOATS:
            return torch.where(after == before, exact, after)
        exact, before, after = (x.to(widened(exact.dtype)) for x in (exact, before, after))
        moved = torch.where(exact == before, after, exact + (after - before))
        return torch.where(after == before, exact, moved)  # Infinities stay.

    return list(map(move, results, calm, noisy))


class Noisy(Interposer):
    sees_inside_wrappers = True

    def __init__(
        self,
        sign: int,
        random: torch.Generator,
        inner_epsilon: float = 0,
        joins_ties: bool = False,
        flushes_denormals: bool = False,
        picker: Picker | None = None,
        has_own_process: bool = True,
    ) -> None:
        """With `inner_epsilon` every call rounds so, as inside an operator or a coarse backend."""
        super().__init__()
        self.sign, self.random, self.inner_epsilon = sign, random, inner_epsilon
        self.joins_ties, self.flushes_denormals = joins_ties, flushes_denormals
        self.shadows = Shadows(sign)
        self.of_numbers = Arithmetic()  # Those that Python has got may go into any later call.
        self.picker, self.has_turned = picker, False
        self.has_own_process, self.has_unknowns = has_own_process, False

    def disturb(self, x: Tensor, epsilon: float, moves_zeros: bool) -> Tensor:
        narrow = torch.complex64 if x.is_complex() else torch.float32  # Much quicker to draw.
        noise = torch.randn(x.shape, dtype=narrow, generator=self.random).to(x.device, x.dtype)
        noise *= self.sign * epsilon
        moved = torch.mul(x, noise + 1, out=torch.empty_like(x))
        return moved.add_(noise, alpha=NEAR_ZERO) if moves_zeros else moved

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if op.is_view or torch.Tag.inplace_view in op.tags or "uninitialised" in traits_of(op):
            return op(*args, **kwargs)
        call = Call(op, args, kwargs)
        twins = [self.shadows.wide(x) for x in call.tensors]
        has_twins = all(map(can_shadow, call.tensors))
        if has_twins and self.flushes_denormals:
            twins = [without_denormals(twin, x.dtype) for twin, x in zip(twins, call.tensors)]
        exact_operands = [can_shadow(x) and self.shadows.of(x).is_exact for x in call.tensors]
        may_draw = call.is_wide and torch.Tag.nondeterministic_seeded in op.tags
        before = call.random_state() if may_draw else None
        if not call.is_wide:
            call.as_at_first = Randomness(call.generators(), self.has_own_process).repeated
        result = call.make()
        real = call.outputs(result, call.tensors)
        # In float64, a kernel would draw other random numbers. So those, and what comes of a sparse
        # or a quantized tensor, are taken as they are.
        values, is_exact = real, False
        if has_twins and (not may_draw or before == call.random_state()):
            is_exact = all(exact_operands) and self.is_specified(call, real)
            values = call.as_exactly_as_it_can(twins)
            if is_users_kernel(op):
                values = list(map(self.unknown_where_redrawn, values, call.on(twins)))
            rounds = "observes_layout" not in traits_of(op) and op is not RELU_BACKWARD
            if self.sign and not is_exact and rounds:
                values = self.with_noise(call, twins, exact_operands, real, values)
                values = self.across_kinks(call, twins, exact_operands, real, values)
                values = self.with_own_errors(call, values)
                if self.joins_ties:
                    values = self.without_residues(call, twins, exact_operands, values)
                    values = with_ties_falling_alike(op, args, kwargs, values, self.sign)
                if self.picker and op in CHOICES:
                    values = self.picker.picked(op, args, kwargs, twins[0], values)
                self.has_turned = self.has_turned or has_turned(op, real, values)
            if self.sign:
                values = with_undefined_casts_moved(op, twins, values)
                values = [with_signed_nans(x, self.sign) if can_shadow(x) else x for x in values]
        for index, before_call in call.storages_before.items():
            self.shadows.take_changes(call.tensors[index], before_call)
        unwritten = {
            x.untyped_storage()._cdata for x in call.tensors if can_shadow(x) and not call.written
        }
        arithmetic = self.arithmetic_of(call, real)
        for x, value in zip(real, values):
            if can_shadow(x) and can_shadow(value) and x.untyped_storage()._cdata not in unwritten:
                self.shadows.store(x, value, is_exact, arithmetic)
        if not isinstance(result, float):
            return result
        self.of_numbers |= arithmetic
        return values[0]  # item() carries its noise on.

    def unknown_where_redrawn(self, first: Any, again: Any) -> Any:
        """The spread of such elements is no rounding error, and must widen no tolerance."""
        redrawn = redrawn_elements(first, again)
        if redrawn is None or not redrawn.any():
            return first
        self.has_unknowns = True
        return first.masked_fill(redrawn, torch.nan)

    def arithmetic_of(self, call: Call, real: list[Any]) -> Arithmetic:
        """Any call that is not pointwise may add up all the elements of an operand."""
        is_specified = is_exactly_specified(call.op)
        tensors = filter(can_shadow, real if is_specified else [*real, *call.tensors])
        epsilons = [epsilon_of(x.dtype) for x in tensors if x.dtype in FLOATS]
        may_sum = not is_specified and "pointwise" not in traits_of(call.op)
        terms = [x.numel() for x in call.tensors if may_sum]
        own = Arithmetic(max(epsilons, default=0), max(terms, default=1)) | self.of_numbers
        return functools.reduce(operator.or_, map(self.shadows.arithmetic_of, call.tensors), own)

    def is_specified(self, call: Call, real: list[Any]) -> bool:
        has_floats = any(can_shadow(x) and x.dtype in FLOATS for x in (*call.tensors, *real))
        return not has_floats or (is_exactly_specified(call.op) and not self.inner_epsilon)

    def with_noise(
        self, call: Call, twins: list[Tensor], exact: list[bool], real: list[Any], values: list[Any]
    ) -> list[Any]:
        results = [x for x in real if can_shadow(x)]
        epsilons = [epsilon_of(x.dtype) for x in results if x.dtype in FLOATS]
        rounding = max([self.inner_epsilon, *epsilons])
        is_specified = self.is_specified(call, real)
        may_tie = len(epsilons) < len(results)  # It gives indices.

        def disturbed(twin: Tensor, x: Tensor, is_exact: bool) -> Tensor:
            def with_errors(numbers: Tensor) -> Tensor:
                own = 0 if is_exact and epsilons else epsilon_of(x.dtype)
                moved = self.disturb(numbers, max(rounding, own), may_tie or not is_exact)
                if self.sign < 0 and not is_specified and not x.is_complex():
                    moved.copy_(overflowed(moved, x.dtype))
                return moved

            is_calm = x.dtype not in FLOATS or (is_exact and is_specified)
            return call.changed(twin, torch.clone if is_calm else with_errors)

        # The noise is measured against operands that are laid out as the disturbed ones are.
        # Otherwise a kernel that mishandles gaps would pass for one that is sensitive to rounding.
        calm = call.on([call.changed(x, torch.clone) for x in twins])
        values = moved_alike(
            values, calm, call.on(list(map(disturbed, twins, call.tensors, exact)))
        )
        if self.inner_epsilon and call.tensors and "pointwise" not in traits_of(call.op):
            values = [
                with_errors_of_sum(
                    call.op, x, call.tensors[0], call.on_other, self.inner_epsilon, self.sign
                )
                for x in values
            ]
        # Batch norm writes its running statistics, and has long sums inside all the same.
        is_in_place = 0 in call.written and "has_out" not in traits_of(call.op)
        has_inside = call.is_wide and not is_in_place and call.op in decomposition_table
        if has_inside and not self.inner_epsilon and not is_specified and rounding:
            # A fused backward, as attention's, takes its terms from results that it has stored.
            if "backward_kernel" in traits_of(call.op):
                rounding = max(rounding, self.arithmetic_of(call, real).epsilon)
            values = self.with_inner_errors(call, twins, values, rounding)
        return values

    def with_own_errors(self, call: Call, values: list[Any]) -> list[Any]:
        """Those of the reductions that a compiler may do in quite another way."""
        x = call.tensors[0] if call.tensors else None
        if x is None or not x.numel() or call.written:
            return values
        if call.op is SOFTMAX and x.requires_grad:
            return [as_attention_recomputes(values[0], x, call.arguments[0][1], self.sign)]
        if call.op.overloadpacket is torch.ops.aten.prod and self.sign < 0:
            return [with_early_overflow(values[0], x, call.on_other)]
        return values

    def without_residues(
        self, call: Call, twins: list[Tensor], exact: list[bool], values: list[Any]
    ) -> list[Any]:
        """Noise never gives the exact zero that another formula may, and a test for zero tells."""
        are_truths = all(can_shadow(x) and x.dtype == torch.bool for x in values)
        if not are_truths or call.written or not call.is_wide:
            return values
        cleared = [
            twin if is_exact else residues_cleared(twin, x)
            for twin, x, is_exact in zip(twins, call.tensors, exact)
        ]
        if all(map(operator.is_, cleared, twins)):
            return values
        return moved_alike(values, call.on(twins), call.on(cleared))

    def across_kinks(
        self, call: Call, twins: list[Tensor], exact: list[bool], real: list[Any], values: list[Any]
    ) -> list[Any]:
        index = KINKS.get(call.op.overloadpacket)
        if index is None or exact[index] or self.inner_epsilon or not values[0].numel():
            return values
        if "has_out" in traits_of(call.op) or not twins[index].is_floating_point():
            return values
        # The first operand may have been written over, but the result has the same errors.
        errors = twins[index] - call.tensors[index] if index else values[0] - real[0]
        moved = moved_by_errors(twins[index], errors, self.sign, self.random)
        return with_turns(values, call.on([*twins[:index], moved, *twins[index + 1 :]]))

    def with_inner_errors(
        self, call: Call, twins: list[Tensor], values: list[Any], epsilon: float
    ) -> list[Any]:
        """Large terms can cancel inside an operator, whatever its operands are.

        The decomposition shows those terms. Only its change under noise is used, so a wrong one
        widens no tolerance.
        """
        with contextlib.suppress(Exception):
            with Noisy(self.sign, self.random, epsilon) as inner:
                calm = call.on(twins, decomposition_table[call.op])
            if len(calm) == len(values):
                return moved_alike(values, calm, [inner.shadows.wide(x) for x in calm])
        return values
