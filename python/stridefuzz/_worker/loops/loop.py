"""One loop nest as steps on whole tensors. Each loop variable is a range along its own axis."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any, Mapping, Sequence

import sympy
import torch
from torch import Tensor
from torch._inductor.ops_handler import DefaultHandler
from torch._inductor.sizevars import SimplifyIndexing
from torch._inductor.virtualized import OpsWrapper, V
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._sympy.symbol import SymT, make_symbol

from stridefuzz._worker.loops import reductions, scalars
from stridefuzz._worker.loops.scalars import NotEvaluated
from stridefuzz._worker.running.case import Function

MOST_ITERATIONS = 1 << 23
RESULTS = {"welford_reduce": 3, "welford_combine": 3, "online_softmax_reduce": 2}
RESULTS.update(argmax_with_value=2, argmin_with_value=2)


class Step:
    """A function of earlier steps. One that rests on sizes alone is kept from call to call."""

    def __init__(self, function: Function, *operands: Any, is_fixed: bool = False) -> None:
        self.function, self.operands = function, operands
        self.is_fixed = is_fixed
        self.value: Any = None

    def run(self) -> None:
        self.value = self.function(*[x.value if type(x) is Step else x for x in self.operands])


class Loop(DefaultHandler):
    """Hears a scheduler node's operations once, and is then called as its kernel would be."""

    def __init__(self, node: Any) -> None:
        self.steps: list[Step] = []
        self.known: dict[Any, Step] = {}  # Indices, and the symbols in them.
        self.mask: Step | None = None
        self.loads: list[tuple[str, Step, Step | None]] = []
        self.free_symbols: set[str] = set()
        self.scope: Mapping[str, Any] = {}
        self.sizes_seen: list[Any] | None = None
        outer, inner = node.get_ranges()
        self.kept, self.rank = len(outer), len(outer) + len(inner)
        self.shape = self.step(shape_of, *map(self.index, (*outer, *inner)))
        variables = [make_symbol(SymT.INDEX, i, integer=True) for i in range(self.rank)]
        for axis, variable in enumerate(variables):
            self.known[variable] = self.step(range_along, axis, self.shape)
        ranges = dict(zip(variables, (*outer, *inner)))
        with V.set_ops_handler(SimplifyIndexing(self, ranges)):
            node._body(variables[: self.kept], variables[self.kept :])

    def __call__(self, scope: Mapping[str, Any]) -> None:
        """`scope` has the variables of the code that would launch the kernel."""
        self.scope = scope
        sizes = [scope[x] for x in self.free_symbols]
        is_new, self.sizes_seen = sizes != self.sizes_seen, None
        with _disable_current_modes(), torch._C._AutoDispatchBelowADInplaceOrView():
            try:
                for step in self.steps:
                    if is_new or not step.is_fixed:
                        step.run()
                    if step is self.shape and 0 in step.value:
                        return
                self.sizes_seen = sizes
            finally:
                self.scope = {}
                for step in self.steps:
                    step.value = step.value if step.is_fixed else None

    def step(self, function: Function, *operands: Any, is_pure: bool = True) -> Step:
        is_fixed = is_pure and all(x.is_fixed for x in operands if type(x) is Step)
        self.steps.append(Step(function, *operands, is_fixed=is_fixed))
        return self.steps[-1]

    def parts(self, whole: Step, count: int) -> tuple[Step, ...]:
        return tuple(self.step(operator.getitem, whole, i) for i in range(count))

    def index(self, given: Any) -> Step:
        index = sympy.sympify(given)
        if index in self.known:
            return self.known[index]
        if index.is_Symbol:
            self.free_symbols.add(index.name)
            V.graph.wrapper_code.ensure_size_computed(index)
            step = self.step(lambda: scalars.number(self.scope[index.name]))
        elif not index.args:
            kind = int if index.is_Integer else bool if index.is_Boolean else float
            step = self.step(scalars.number, kind(index))
        elif function := scalars.INDEX_OPERATIONS.get(type(index).__name__):
            step = self.step(function, *map(self.index, index.args))
        else:
            raise NotEvaluated(f"the index function {type(index).__name__}")
        self.known[index] = step
        return step

    def memory(self, given: str) -> tuple[str, Step]:
        name = V.graph.scheduler.mutation_real_name.get(given, given)
        if name not in self.known:
            self.known[name] = self.step(lambda: from_first(self.scope[name]), is_pure=False)
        return name, self.known[name]

    def _default(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        function = scalars.operation(name)
        args = [self.constant(x, torch.int64) if type(x) is int else x for x in args]
        step = self.step(functools.partial(function, **kwargs) if kwargs else function, *args)
        return self.parts(step, 2) if name == "frexp" else step

    def constant(self, value: Any, dtype: torch.dtype) -> Step:
        return self.step(scalars.constant, value, dtype)

    def index_expr(self, expr: Any, dtype: torch.dtype) -> Step:
        return self.step(scalars.cast, self.index(expr), dtype)

    value_expr = index_expr

    def indirect_indexing(
        self, x: Step, size: Any, check: bool = True, wrap_neg: bool = True
    ) -> Any:
        symbol = make_symbol(SymT.TMP, len(self.steps), integer=True)
        self.known[symbol] = self.step(as_index, x, self.index(size), wrap_neg)
        if check:
            self.check_bounds(symbol, size, True, True)
        return symbol

    def check_bounds(self, expr: Any, size: Any, lower: bool, upper: bool) -> None:
        self.step(check_bounds, self.index(expr), self.index(size), lower, upper, self.mask)

    def masked(self, mask: Step, body: Function, other: Any) -> Step:
        outer = self.mask
        self.mask = self.step(torch.logical_and, mask, outer or mask)
        value = OpsWrapper._unwrap(body())
        self.mask = outer
        return self.step(or_else, mask, value, other)

    def address(self, index: Any) -> Step:
        at = self.index(index)
        return self.step(lambda x, mask: x.where(mask, 0), at, self.mask) if self.mask else at

    def load(self, name: str, index: Any) -> Step:
        name, memory = self.memory(name)
        self.loads.append((name, self.index(index), self.mask))
        return self.step(load, memory, self.address(index), self.mask)

    def store(self, name: str, index: Any, value: Step, mode: str | None = None) -> None:
        if mode not in (None, "atomic_add"):
            raise NotEvaluated(f"a store with {mode}")
        (name, memory), at = self.memory(name), self.index(index)
        for read, read_at, mask in self.loads:
            if read == name and read_at is not at:
                self.step(check_for_race, at, self.mask, read_at, mask)
        self.step(store, memory, at, value, self.mask, self.shape, mode is not None)

    def store_reduction(self, name: str, index: Any, value: Step) -> None:
        at = self.index(index)
        shape = self.step(lambda x: (*x[: self.kept], *[1] * (self.rank - self.kept)), self.shape)
        self.step(store, self.memory(name)[1], at, value, None, shape, False)

    def along_inner_loop(self, function: Function, values: Sequence[Step], keeps: bool) -> Step:
        """Unless it keeps that loop's length, each result has one element there."""

        def run(shape: tuple[int, ...], *tensors: Tensor) -> list[Tensor]:
            outer = shape[: self.kept]
            found = function(*(x.expand(shape).reshape(*outer, -1) for x in tensors))
            sizes = shape if keeps else (*outer, *[1] * (self.rank - self.kept))
            return [x.reshape(sizes) for x in ([found] if isinstance(found, Tensor) else found)]

        return self.step(run, self.shape, *values)

    def reduction(self, dtype: Any, src_dtype: Any, reduction_type: str, value: Any) -> Any:
        values = value if isinstance(value, (tuple, list)) else [value]
        whole = self.along_inner_loop(reductions.reduction(reduction_type), values, False)
        parts = self.parts(whole, RESULTS.get(reduction_type, 1))
        return parts if len(parts) > 1 else parts[0]

    def scan(self, dtypes: Any, combine_fn: Function, values: Sequence[Step]) -> Any:
        # The steps that combine two elements run many times, so they are kept out of the loop's.
        outer, known, self.steps = self.steps, dict(self.known), []
        left, right = (tuple(Step(abs) for _ in values) for _ in range(2))
        results = OpsWrapper._unwrap(combine_fn(left, right))
        inner, self.steps, self.known = self.steps, outer, known

        def combine(*sides: Sequence[Tensor]) -> list[Tensor]:
            for step, value in zip((*left, *right), (*sides[0], *sides[1])):
                step.value = value
            for step in inner:
                step.run()
            return [x.value for x in results]

        whole = self.along_inner_loop(lambda *xs: reductions.scan(combine, xs), values, True)
        return self.parts(whole, len(values))

    def sort(self, dtypes: Any, values: Sequence[Step], stable: bool, descending: bool) -> Any:
        whole = self.along_inner_loop(functools.partial(reductions.sort, descending), values, True)
        return self.parts(whole, len(values))

    def bucketize(
        self,
        values: Step,
        boundaries: Any,
        boundary_indices: Step,
        indexing_dtype: Any,
        right: bool,
        sorter: Any = None,
        sorter_indices: Step | None = None,
    ) -> Step:
        name, length, _, stride = boundaries
        places = self.step(lambda n: torch.arange(int(n)), self.index(length))
        if sorter:
            order = self.memory(sorter[0])[1]
            places = self.step(load_row, order, sorter_indices, places, self.index(sorter[1]))
        row = self.step(
            load_row, self.memory(name)[1], boundary_indices, places, self.index(stride)
        )
        is_past = torch.gt if right else torch.ge
        return self.step(lambda y, x: (~is_past(y, x[..., None])).sum(-1), row, values)


def shape_of(*sizes: Tensor) -> tuple[int, ...]:
    shape = tuple(map(int, sizes))
    if math.prod(shape) > MOST_ITERATIONS:
        raise NotEvaluated("a loop that is too long")
    return shape


def range_along(axis: int, shape: tuple[int, ...]) -> Tensor:
    return torch.arange(shape[axis]).view(-1, *[1] * (len(shape) - axis - 1))


def from_first(x: Tensor) -> Tensor:
    """What a kernel can reach from the pointer that it is given."""
    length = x.untyped_storage().nbytes() // x.element_size() - x.storage_offset()
    return x.detach().as_strided([max(length, 0)], [1])


def as_index(x: Tensor, size: Tensor, wraps: bool) -> Tensor:
    x = x.long()
    return x.where(x >= 0, x + size) if wraps else x


def check_bounds(x: Tensor, size: Tensor, lower: bool, upper: bool, mask: Tensor | None) -> None:
    is_outside = ((x < 0) & lower) | ((x >= size) & upper)
    scalars.assert_all(~(is_outside if mask is None else is_outside & mask), "index out of bounds")


def or_else(mask: Tensor, value: Tensor, other: Any) -> Tensor:
    return value.where(mask.bool(), scalars.constant(other, value.dtype))


def load(memory: Tensor, at: Tensor, mask: Tensor | None = None) -> Tensor:
    """It raises for an address outside the storage."""
    if mask is not None and not len(memory) and not mask.any():
        memory = memory.new_zeros(1)
    return scalars.cast(memory.index_select(0, at.reshape(-1)).view(at.shape), memory.dtype)


def load_row(memory: Tensor, first: Any, places: Tensor, stride: Tensor) -> Tensor:
    return load(memory, torch.as_tensor(first)[..., None] + places * stride)


def active(x: Tensor, mask: Tensor | None, shape: Sequence[int]) -> Tensor:
    return x.expand(shape).reshape(-1) if mask is None else x.expand(shape)[mask.expand(shape)]


def check_for_race(at: Tensor, mask: Tensor | None, read: Tensor, reads: Tensor | None) -> None:
    """Here all loads come before the store, which in a kernel they do not."""
    shape = torch.broadcast_shapes(*(x.shape for x in (at, mask, read, reads) if x is not None))
    elsewhere = read != at if reads is None else (read != at) & reads
    is_met = torch.isin(active(read, elsewhere, shape), active(at, mask, shape))
    scalars.assert_all(~is_met, "a loop reads what it writes in another iteration")


def store(
    memory: Tensor, at: Tensor, value: Tensor, mask: Tensor | None, shape: Any, adds: bool
) -> None:
    at, value = active(at, mask, shape), active(value.to(memory.dtype), mask, shape)
    (memory.index_add_ if adds else memory.index_copy_)(0, at, value)
