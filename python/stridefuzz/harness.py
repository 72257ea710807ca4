"""Makes each run of a user's code start from the same state, and finds the tensors that it leaves.

A repro holds this text, so it imports only PyTorch and the standard library.
"""

import collections
import contextlib
import dataclasses
import functools
import os
import random
import sys
import types
import warnings
from typing import Any, Container, Dict, Iterator, List, Set, Tuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_flatten

Path = Tuple[Any, ...]
PLAIN = (Tensor, int, float, complex, str, type(None), torch.dtype, torch.device)
LIBRARIES = tuple(os.path.dirname(x.__file__ or "") + os.sep for x in (random, torch))
MACHINERY = ("torch._", "torch.library", "logging")  # Objects of these modules hold no user's data.


def is_local(file: str) -> bool:
    return not file.startswith(LIBRARIES) and "-packages" not in file


def names_in(code: types.CodeType) -> List[str]:
    inner = [x for x in code.co_consts if isinstance(x, types.CodeType)]
    return [*code.co_names, *(name for x in inner for name in names_in(x))]


def parts_of(x: Any) -> List[Tuple[Any, Any]]:
    if isinstance(x, dict):
        return [(k if isinstance(k, (str, int)) else i, v) for i, (k, v) in enumerate(x.items())]
    if isinstance(x, (list, tuple, collections.deque)):
        return list(enumerate(x))
    if isinstance(x, Tensor):
        return [*vars(x).items(), ("grad", x.grad if x.is_leaf else None)]
    if isinstance(x, types.FunctionType):
        names = names_in(x.__code__) if is_local(x.__code__.co_filename) else []
        used = [(name, x.__globals__.get(name)) for name in names]
        return [*used, *enumerate([x.__closure__, x.__defaults__, x.__kwdefaults__])]
    if isinstance(x, types.CellType):
        with contextlib.suppress(ValueError):  # It is empty.
            return [(0, x.cell_contents)]
    if isinstance(x, types.MethodType):
        return [(0, x.__self__), (1, x.__func__)]
    if isinstance(x, functools.partial):
        return list(enumerate([x.func, x.args, x.keywords]))
    if isinstance(x, types.ModuleType):
        is_own = is_local(vars(x).get("__file__") or LIBRARIES[0])
        return [part for part in vars(x).items() if is_own and not part[0].startswith("__")]
    if isinstance(x, type):
        return []
    if type(x).__module__.startswith(MACHINERY) and not isinstance(x, torch.nn.Module):
        return []
    slots = [name for kind in type(x).__mro__ for name in vars(kind).get("__slots__", ())]
    parts = [(name, getattr(x, name, None)) for name in slots]
    return [*parts, ("__dict__", getattr(x, "__dict__", None))]


def walk(root: Any) -> Iterator[Tuple[Path, Any]]:
    """All that can be reached from the root. Only a tensor can come twice."""
    seen: Dict[int, Any] = {}
    stack: List[Tuple[Path, Any]] = [((), root)]
    while stack:
        path, x = stack.pop()
        if x is None or isinstance(x, (str, bytes, int, float)):
            continue
        if isinstance(x, Tensor) or id(x) not in seen:
            yield path, x
        if id(x) not in seen:
            seen[id(x)] = x
            stack.extend(((*path, key), part) for key, part in reversed(parts_of(x)))


def fields_of(x: Any) -> Dict[str, Any]:
    """Of a plain record, such as a dataclass. Other objects keep numbers for their own use."""
    if dataclasses.is_dataclass(x) and not isinstance(x, type):
        return {field.name: getattr(x, field.name, None) for field in dataclasses.fields(x)}
    return dict(sorted(vars(x).items())) if isinstance(x, types.SimpleNamespace) else {}


def tensors_in(value: Any) -> List[Tensor]:
    """Looks into caches, dataclasses and any other object. A Python number becomes a tensor."""
    found = []
    for leaf in tree_flatten(value)[0]:
        if isinstance(leaf, Tensor):
            found.append(leaf)
        elif isinstance(leaf, (int, float)):
            found.append(torch.tensor(leaf))
        else:
            found.extend(x for _, x in walk(leaf) if isinstance(x, Tensor))
            fields = fields_of(leaf).values()
            found.extend(torch.tensor(x) for x in fields if isinstance(x, (int, float)))
    return found


def structure_of(x: Any, has_fields: bool = True) -> str:
    """All that a caller sees of a result, except what its tensors and numbers hold."""
    if isinstance(x, Tensor):
        return "Tensor" if x.layout == torch.strided else f"Tensor({x.layout})"
    if isinstance(x, (int, float, complex)):
        return type(x).__name__
    if isinstance(x, (*PLAIN, bytes)):
        return repr(x)
    if isinstance(x, (tuple, list)):
        items = ", ".join(structure_of(y, has_fields) for y in x)
        return f"({items})" if isinstance(x, tuple) else f"[{items}]"
    if isinstance(x, dict):
        pairs = (f"{key!r}: {structure_of(y, has_fields)}" for key, y in parts_of(x))
        return "{" + ", ".join(pairs) + "}"
    # A record may hold itself, so only the outermost one shows its fields.
    fields = fields_of(x) if has_fields else {}
    parts = [f"{name}={structure_of(y, has_fields=False)}" for name, y in fields.items()]
    return f"{type(x).__name__}({', '.join([*parts, f'{len(tensors_in(x))} tensors'])})"


def inner_tensors(x: Any) -> List[Tensor]:
    """Those of a wrapper subclass."""
    if not hasattr(type(x), "__tensor_flatten__"):
        return []
    inner = [getattr(x, name) for name in x.__tensor_flatten__()[0]]
    return [z for y in inner if isinstance(y, Tensor) for z in inner_tensors(y) or [y]]


def with_inner_tensors(tensors: List[Tensor]) -> List[Tensor]:
    return [y for x in tensors for y in [*inner_tensors(x), x]]


def bytes_of(x: Tensor) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=x.device).set_(x.untyped_storage())


def holds(x: Tensor, copy: Tensor) -> bool:
    """Whether the tensor's storage has these bytes."""
    now = bytes_of(x).cpu()
    words = torch.uint8 if len(now) % 8 or not len(now) else torch.int64  # Eight times as quick.
    return len(now) == len(copy) and now.view(words).equal(copy.view(words))


def address_of(x: Tensor) -> int:
    return int(x.untyped_storage()._cdata)


def has_memory(x: Any) -> bool:
    if torch.nn.parameter.is_lazy(x):
        return False
    is_plain = isinstance(x, Tensor) and x.layout == torch.strided and not x.is_meta
    return is_plain and type(x).__torch_dispatch__ is Tensor.__torch_dispatch__


def contents_of(x: Any) -> List[Any]:
    return [part for item in x.items() for part in item] if isinstance(x, dict) else list(x)


@functools.lru_cache(maxsize=None)
def draw_masks_in_any_layout() -> Any:
    """PyTorch fills a mask in the order of memory, and a compiler may choose another order."""

    def bernoulli_(x: Tensor, p: float = 0.5, generator: Any = None) -> Tensor:
        draws = torch.rand(x.shape, dtype=torch.float32, device=x.device, generator=generator)
        return x.copy_(draws < p)

    def native_dropout(x: Tensor, p: float, train: Any) -> Tuple[Tensor, Tensor]:
        kept = 1.0 if train is False else 1 - p
        mask = torch.empty_like(x, dtype=torch.bool).bernoulli_(kept)
        return x * mask * (1 / kept if kept else 0), mask

    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(), contextlib.suppress(RuntimeError):  # A repro's has done it.
        warnings.simplefilter("ignore")
        for device in ("CPU", "CUDA"):
            library.impl("bernoulli_.float", bernoulli_, device)
        library.impl("native_dropout", native_dropout, "CUDA")
    return library


def random_states() -> List[bytes]:
    gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    with _disable_current_modes():
        return [bytes(x.tolist()) for x in [torch.get_rng_state(), *gpus]]


class Harness:
    """For the names that a case file defines. It learns what they do from one eager run."""

    def __init__(self, names: Dict[str, Any]) -> None:
        self.names = names
        self.program, self.make_inputs = names["program"], names["make_inputs"]
        self.surroundings = names.get("call_context", contextlib.nullcontext)
        stateful = (torch.nn.Module, torch.optim.Optimizer)
        self.root = [*(x for x in names.values() if isinstance(x, stateful)), self.program]
        things = [x for _, x in walk(self.root)]
        self.modules = [x for x in things if isinstance(x, torch.nn.Module)]
        tensors = {id(x): x for x in things if isinstance(x, Tensor)}.values()
        self.parameters = [x for x in tensors if x.is_leaf and x.requires_grad]
        self.containers = [
            (x, contents_of(x)) for x in things if isinstance(x, (dict, list, collections.deque))
        ]
        self.generators = [(x, x.get_state()) for x in things if isinstance(x, torch.Generator)]
        self.gradients = [(x, x.grad) for x in self.parameters]
        self.memory = {id(x): (x, x.detach()) for x in tensors if has_memory(x)}
        self.copies: Dict[int, Tuple[Tensor, Tensor]] = {}  # By storage: a view of it, its bytes.
        self.paths: Dict[Path, bool] = {}  # Of the tensors to compare, and whether eager sets them.
        self.constants: Dict[Path, Tensor] = {}  # Those of them that eager leaves as they are.
        self.earlier_calls = 0  # Before the one that is compared, with nothing put back between.
        self.inputs_change_state = False  # make_inputs() writes to a weight or a buffer.
        self.is_ready = self.is_random = self.has_objects = self.has_wrapper = self.trains = False

    def learn(self) -> None:
        self.is_ready = True
        views = {address_of(view): view for _, view in self.memory.values()}
        self.copies = {key: (x, bytes_of(x).to("cpu", copy=True)) for key, x in views.items()}
        changed: Set[Path] = set()
        bindings = range(len(self.make_inputs()))
        self.inputs_change_state = not all(map(self.is_as_it_was, views.values()))
        for binding in bindings:
            inputs = self.make_inputs()[binding]
            self.reset()
            gradients = [x.grad for x in inputs if isinstance(x, Tensor) and x.is_leaf]
            given = {id(x): x._version for x in gradients if x is not None}
            self.learn_from_run(inputs)
            found: Dict[int, Tuple[Path, Tensor]] = {}
            for path, x in self.reachable(inputs).items():
                found.setdefault(id(x), (path, x))
            for path, x in found.values():
                is_gradient = path[-1] == "grad"
                if id(x) in self.memory and self.is_as_it_was(x):
                    self.constants[path] = self.memory[id(x)][1]
                elif id(x) not in given or x._version > given[id(x)]:
                    changed.add(path)
                    self.trains |= is_gradient or isinstance(x, torch.nn.Parameter)
                self.paths[path] = path in changed and (path[0] == 0 or is_gradient)
            # A compiled run may leave a gradient where eager leaves none.
            for path, x in [*found.values(), *(((1, i), x) for i, x in enumerate(inputs))]:
                if isinstance(x, Tensor) and x.is_leaf and x.requires_grad:
                    self.paths.setdefault((*path, "grad"), False)
        self.constants = {path: x for path, x in self.constants.items() if path not in changed}
        if self.is_random:
            draw_masks_in_any_layout()

    def learn_from_run(self, inputs: Any) -> None:
        states = random_states()
        with self.surroundings():
            results = tree_flatten(self.program(*inputs))[0]
        self.is_random |= states != random_states()[: len(states)]
        leaves = [*tree_flatten(inputs)[0], *results]
        self.has_objects |= any(not isinstance(x, PLAIN) for x in leaves)
        self.has_objects |= any(isinstance(x, (int, float)) for x in results)
        self.has_wrapper |= any(map(inner_tensors, [*leaves, *self.parameters]))

    def is_as_it_was(self, x: Tensor) -> bool:
        with _disable_current_modes():
            return address_of(x) in self.copies and holds(x, self.copies[address_of(x)][1])

    def reachable(self, inputs: Any) -> Dict[Path, Tensor]:
        parts = [
            {"grad": x.grad if x.is_leaf else None} if isinstance(x, Tensor) else x for x in inputs
        ]
        return {path: x for path, x in walk([self.root, parts]) if has_memory(x)}

    def reset(self, intact: Container[int] = ()) -> None:
        """The storages in `intact` are known to be as they were, and are not compared again."""
        with _disable_current_modes():
            if not self.is_ready:
                self.learn()
            for container, contents in self.containers:
                if list(map(id, contents_of(container))) != list(map(id, contents)):
                    container.clear()
                    if isinstance(container, dict):
                        container.update(zip(contents[::2], contents[1::2]))
                    else:
                        container.extend(contents)
            for x, view in self.memory.values():
                if address_of(x) != address_of(view):
                    x.data = view
            for address, (view, copy) in self.copies.items():
                # Only what differs is written, since weights may be mapped read-only from a file.
                if address not in intact and not holds(view, copy):
                    bytes_of(view)[: len(copy)].copy_(copy)
            for x, gradient in self.gradients:
                x.grad = gradient
            for generator, state in self.generators:
                generator.set_state(state)
            torch.manual_seed(1)
            random.seed(1)
            if "numpy" in sys.modules:
                sys.modules["numpy"].random.seed(1)

    def result_of(self, program: Any, inputs: Any) -> Any:
        with self.surroundings():
            for _ in range(self.earlier_calls):
                program(*inputs)
            return program(*inputs)

    def call(self, program: Any, inputs: Any) -> List[Tensor]:
        return with_inner_tensors(tensors_in(self.result_of(program, inputs)))

    def structure(self, program: Any, inputs: Any) -> str:
        return structure_of(self.result_of(program, inputs))

    def state(self, inputs: Any) -> List[Any]:
        """Parameters, buffers, gradients, an optimizer's state, and what the inputs hold."""
        tensors = self.reachable(inputs) if self.paths else {}
        return [tensors.get(path) for path in self.paths]

    def value_of(self, index: int, inputs: Any) -> Any:
        """A copy of that tensor of the state, with zeros for a gradient that is None."""
        path, tensors = list(self.paths)[index], self.reachable(inputs)
        if path in tensors:
            return tensors[path].detach().clone()
        owner = tensors[path[:-1]] if path[:-1] in tensors else inputs[path[1]]
        return torch.zeros_like(owner)
