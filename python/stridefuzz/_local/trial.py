"""One real call of a graph, which can be made again without touching what the caller holds."""

from __future__ import annotations

import contextlib
import functools
import zlib
from dataclasses import dataclass, field
from typing import Any, Callable, ContextManager, Iterator, Sequence

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_flatten, tree_map_only

from stridefuzz._local.ambience import Ambience
from stridefuzz._local.graph import Graph
from stridefuzz._local.measure import NotChecked
from stridefuzz._local.room import make_room
from stridefuzz._local.sketch import Sketch
from stridefuzz._worker.running.tensors import is_strided, laid_out_like, whole_storage
from stridefuzz.harness import address_of, has_memory, inner_tensors

MOST_SPARE_BYTES = 1 << 24
ALIGNMENT = 64
FIRST_IN_BACKWARD = (1 << 63) - 1
Read = Callable[[Tensor], Tensor]


def span_of(x: Tensor) -> tuple[int, int]:
    """Its bytes in its storage."""
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride()))
    start = int(x.storage_offset()) * x.element_size()
    return start, start + (last + 1) * x.element_size() * (x.numel() > 0)


def plain_parts(value: Any) -> list[Tensor]:
    tensors = [x for x in tree_flatten(value)[0] if isinstance(x, Tensor)]
    return [y for x in tensors for y in inner_tensors(x) or [x]]


def rebuilt(x: Any, change: Read) -> Any:
    if not hasattr(type(x), "__tensor_flatten__"):
        return change(x) if isinstance(x, Tensor) else x
    names, context = x.__tensor_flatten__()
    parts = {name: rebuilt(getattr(x, name), change) for name in names}
    return type(x).__tensor_unflatten__(parts, context, x.shape, x.stride())


def alias_of(x: Tensor) -> Tensor:
    """It has the same memory, and none of the history or the version counter."""
    if not is_strided(x) or x.is_nested or x.is_meta:
        return x.detach().clone()
    if not has_memory(x):
        raise NotChecked(f"it has an input of the class {type(x).__name__}")
    if x.untyped_storage().nbytes() < span_of(x)[1] and x.numel():
        raise NotChecked("the memory of one of its inputs has been freed")
    with torch._C.DisableTorchFunctionSubclass():
        alias = laid_out_like(x, x, x.dtype)
    is_plain = type(x) is Tensor or isinstance(x, torch.nn.Parameter)
    return alias if is_plain else Tensor._make_subclass(type(x), alias)


def copies_of(inputs: Sequence[Any], shared: set[int]) -> list[Any]:
    """With the same layouts and aliasing. Only the storages in `shared` are not copied."""
    spans: dict[int, list[tuple[int, int]]] = {}
    for x in filter(has_memory, plain_parts(inputs)):
        spans.setdefault(address_of(x), []).append(span_of(x))
    copies: dict[int, tuple[Tensor, int]] = {}

    def copy_of(x: Tensor) -> Tensor:
        alias = alias_of(x)
        if not has_memory(x) or address_of(x) in shared:
            return alias
        if address_of(x) not in copies:
            memory, own = whole_storage(x, torch.uint8), spans[address_of(x)]
            start, end = min(own)[0] // ALIGNMENT * ALIGNMENT, max(y for _, y in own)
            # A batch may be a slice of a whole data set.
            if len(memory) - (end - start) < MOST_SPARE_BYTES:
                start, end = 0, len(memory)
            make_room(end - start)
            copies[address_of(x)] = memory[start:end].clone(), start
        memory, start = copies[address_of(x)]
        offset = x.storage_offset() - start // x.element_size()
        return alias.set_(memory.untyped_storage(), offset, x.shape, x.stride())

    return list(tree_map_only(Tensor, lambda x: rebuilt(x, copy_of), list(inputs)))


def seeded_like(x: Tensor, name: str) -> Tensor:
    random = torch.Generator().manual_seed(zlib.crc32(name.encode()))

    def draw(y: Tensor) -> Tensor:
        return torch.randn(y.shape, generator=random, device="cpu").to(y.device, y.dtype)

    return rebuilt(x.detach(), draw)  # type: ignore[no-any-return]


class Tap(torch.autograd.Function):
    """Hands a gradient on as soon as it is there, so that those of a model are never all held."""

    @staticmethod
    def forward(ctx: Any, anchor: Tensor, held: list[Tensor], take: Any) -> Tensor:
        ctx.take = take
        ctx.set_materialize_grads(False)
        return held[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None) -> Any:
        if gradient is not None:
            ctx.take(gradient)
        return None, None, None


@contextlib.contextmanager
def lent_to(held: list[Tensor], values: list[Tensor]) -> Iterator[None]:
    """Compiled code knows these very tensors, so for a while they get other memory and no hooks."""
    with contextlib.ExitStack() as stack:
        for x, value in zip(held, values):
            if x._backward_hooks:
                stack.callback(x._backward_hooks.update, dict(x._backward_hooks))
                x._backward_hooks.clear()
            if not has_memory(x) or address_of(x) != address_of(value):
                stack.enter_context(torch.autograd.grad_mode._unsafe_preserve_version_counter(x))
                stack.callback(setattr, x, "data", x.data)
                x.data = value
        yield


@dataclass
class Trial:
    inputs: list[Any]  # As they were before the call. The last is a list of those in `held`.
    held: list[Tensor]  # The graph has them as attributes, as an optimizer's graph has weights.
    names: list[str]  # These three are of each leaf of `inputs`.
    needs_gradient: list[bool]
    is_leaf: list[bool]
    weights: set[int]  # The storages that are the caller's own, and that nothing may write to.
    ambience: Ambience
    # For the backward, by output. One that the real backward has not come to gets random numbers.
    tangents: dict[int, Tensor | None] | None = None
    backward_ambience: Ambience | None = None
    keeps_graph: bool = False
    written: set[int] = field(default_factory=set)  # The leaves that the graph changes.
    has_permuted_draw: bool = False  # It draws random numbers for a tensor that is not contiguous.

    @staticmethod
    def of(graph: Graph, inputs: Sequence[Any], now: Ambience) -> Trial:
        held = list(graph.held.values())
        leaves = tree_flatten([*inputs, held])[0]
        for x in leaves:
            if not isinstance(x, (Tensor, int, float, complex, str, type(None))):
                raise NotChecked(f"it cannot be run twice, since it is given a {type(x).__name__}")
        parameters = [x for x in leaves if isinstance(x, torch.nn.Parameter)]
        shared = [] if graph.writes_weights else filter(has_memory, plain_parts(parameters))
        weights = set(map(address_of, shared))
        names = [*graph.names, *graph.held]
        if len(names) != len(leaves):
            names = [f"input {i}" for i in range(len(leaves))]
        needs = [isinstance(x, Tensor) and x.requires_grad for x in leaves]
        is_leaf = [isinstance(x, Tensor) and x.is_leaf for x in leaves]
        return Trial(copies_of([*inputs, held], weights), held, names, needs, is_leaf, weights, now)

    def run(
        self,
        function: Callable[..., Any],
        mode: Callable[[list[Any]], ContextManager[Any]] = contextlib.nullcontext,
        read: Callable[[Tensor], Any] = Sketch.of,
    ) -> dict[str, Any]:
        """What `read` makes of each result, or of each gradient if there are tangents."""
        leaves, tree = tree_flatten(copies_of(self.inputs, self.weights))
        count = len(leaves) - len(self.held)
        gradients: dict[str, Any] = {}

        def note(index: int, gradient: Tensor | None) -> None:
            gradients.update(read_parts(f"the gradient of {self.names[index]}", gradient, read))

        outside, anchor = Ambience(), torch.zeros((), requires_grad=True)
        try:
            torch.set_grad_enabled(True)
            for i in filter(self.needs_gradient.__getitem__, range(count)):
                if self.is_leaf[i] and self.tangents is None:
                    leaves[i].requires_grad_()
                else:
                    leaves[i] = Tap.apply(anchor, [leaves[i]], functools.partial(note, i))
                    leaves[i].grad_fn._set_sequence_nr(FIRST_IN_BACKWARD)
            self.ambience.apply()
            torch.set_autocast_cache_enabled(False)  # It would keep a cast of each weight.
            with lent_to(self.held, leaves[count:]), mode(leaves):
                outputs = tree_flatten(function(*tree.unflatten(leaves)[:-1]))[0]
                if self.tangents is not None:
                    sources = {i: x for i, x in enumerate(self.held, count) if x.requires_grad}
                    found = self.gradients(outputs, self.tangents, [*sources.values(), anchor])
                    list(map(note, sources, found))
            outside.apply()
            return gradients if self.tangents is not None else self.results(outputs, leaves, read)
        finally:
            outside.apply()

    def results(
        self, outputs: list[Any], inputs: list[Any], read: Callable[[Tensor], Any] = Sketch.of
    ) -> dict[str, Any]:
        named = [(f"result {i}", x) for i, x in enumerate(outputs)]
        needs = [isinstance(x, Tensor) and x.requires_grad for x in outputs]
        named += [("which results need a gradient", torch.tensor(needs))] if any(needs) else []
        named += [(f"{self.names[i]} afterwards", inputs[i]) for i in sorted(self.written)]
        return {key: y for name, x in named for key, y in read_parts(name, x, read).items()}

    def gradients(
        self, outputs: list[Any], tangents: dict[int, Tensor | None], sources: list[Tensor]
    ) -> Sequence[Tensor | None]:
        assert self.backward_ambience
        roots = {i: x for i, x in enumerate(outputs) if isinstance(x, Tensor) and x.requires_grad}
        roots = {i: x for i, x in roots.items() if tangents.get(i, x) is not None}
        with _disable_current_modes():
            given = [tangents[i] if i in tangents else seeded_like(roots[i], str(i)) for i in roots]
            given = copies_of(given, set())
        self.backward_ambience.apply()
        # The first backward compiles, and reuses saved tensors unless the graph is to be kept.
        return torch.autograd.grad(
            list(roots.values()), sources, given, retain_graph=self.keeps_graph, allow_unused=True
        )


def read_parts(name: str, value: Any, read: Callable[[Tensor], Any]) -> dict[str, Any]:
    if isinstance(value, (int, float)):
        value = torch.tensor(value, dtype=torch.float64 if type(value) is float else None)
    parts = [x for x in plain_parts(value) if not x.is_meta]
    return {f"part {i} of {name}" if i else name: read(x) for i, x in enumerate(parts)}
