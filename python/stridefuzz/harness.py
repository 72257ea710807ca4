"""Makes each run of a user's code start from the same state, and finds the tensors that it leaves.

A repro holds this text, so it imports only PyTorch and the standard library.
"""

import collections
import contextlib
import functools
import os
import random
import sys
import types
import warnings
from typing import Any, Dict, Iterator, List, Set, Tuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_flatten

Path = Tuple[Any, ...]
MOST_BYTES_KEPT = 1 << 18  # Of a tensor that eager leaves as it is.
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


def tensors_in(value: Any) -> List[Tensor]:
    """Also those in a cache, a dataclass or any other object."""
    found = []
    for leaf in tree_flatten(value)[0]:
        if isinstance(leaf, Tensor):
            found.append(leaf)
        elif isinstance(leaf, (int, float)):
            found.append(torch.tensor(leaf))
        else:
            found.extend(x for _, x in walk(leaf) if isinstance(x, Tensor))
    return found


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


def checksum_of(x: Tensor) -> int:
    whole = bytes_of(x)
    return int(whole[: len(whole) // 8 * 8].view(torch.int64).sum().cpu())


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
        self.has_optimizer = any(isinstance(x, torch.optim.Optimizer) for x in things)
        tensors = {id(x): x for x in things if isinstance(x, Tensor)}.values()
        self.parameters = [x for x in tensors if x.is_leaf and x.requires_grad]
        self.containers = [
            (x, contents_of(x)) for x in things if isinstance(x, (dict, list, collections.deque))
        ]
        self.generators = [(x, x.get_state()) for x in things if isinstance(x, torch.Generator)]
        self.gradients = [(x, x.grad) for x in self.parameters]
        self.memory = {id(x): (x, x.detach()) for x in tensors if has_memory(x)}
        self.copies: Dict[int, Tensor] = {}
        self.paths: Dict[Path, bool] = {}  # Of the tensors to compare, and whether eager sets them.
        self.is_ready = self.is_random = self.has_objects = self.has_wrapper = self.trains = False

    def learn(self) -> None:
        self.is_ready = True
        # Without an optimizer large weights are seldom written to, so only their sums are kept.
        sums = {}
        for key, (x, _) in self.memory.items():
            is_large = x.untyped_storage().nbytes() > MOST_BYTES_KEPT
            if is_large and isinstance(x, torch.nn.Parameter) and not self.has_optimizer:
                sums[key] = checksum_of(x)
            else:
                self.copies[key] = bytes_of(x).to("cpu", copy=True)
        written: Set[int] = set()
        for binding in range(len(self.make_inputs())):
            inputs = self.make_inputs()[binding]
            self.learn_from_run(inputs)
            found: Dict[int, Tuple[Path, Tensor]] = {}
            for path, x in self.reachable(inputs).items():
                found.setdefault(id(x), (path, x))
            for key, (path, x) in found.items():
                if key in sums and sums[key] == checksum_of(x):
                    continue
                is_set = key not in self.copies or not bytes_of(x).cpu().equal(self.copies[key])
                if sums.pop(key, None) is not None:  # Each run starts from what it holds now.
                    self.memory[key] = (x, x.detach())
                    self.copies[key] = bytes_of(x).to("cpu", copy=True)
                if is_set:
                    written.add(key)
                    self.trains |= path[-1] == "grad" or isinstance(x, torch.nn.Parameter)
                if is_set or len(self.copies[key]) <= MOST_BYTES_KEPT:
                    self.paths[path] = self.paths.get(path, False) or (is_set and path[0] == 0)
        self.copies = {
            k: x for k, x in self.copies.items() if k in written or len(x) <= MOST_BYTES_KEPT
        }
        if self.is_random:
            draw_masks_in_any_layout()

    def learn_from_run(self, inputs: Any) -> None:
        self.reset()
        states = random_states()
        with self.surroundings():
            results = tree_flatten(self.program(*inputs))[0]
        self.is_random |= states != random_states()[: len(states)]
        leaves = [*tree_flatten(inputs)[0], *results]
        self.has_objects |= any(not isinstance(x, PLAIN) for x in leaves)
        self.has_objects |= any(isinstance(x, (int, float)) for x in results)
        self.has_wrapper |= any(map(inner_tensors, [*leaves, *self.parameters]))

    def reachable(self, inputs: Any) -> Dict[Path, Tensor]:
        objects = [None if isinstance(x, Tensor) else x for x in inputs]
        return {path: x for path, x in walk([self.root, objects]) if has_memory(x)}

    def reset(self) -> None:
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
            for key, copy in self.copies.items():
                x, view = self.memory[key]
                if x.untyped_storage()._cdata != view.untyped_storage()._cdata:
                    x.data = view
                bytes_of(view)[: len(copy)].copy_(copy)
            for x, gradient in self.gradients:
                x.grad = gradient
            for generator, state in self.generators:
                generator.set_state(state)
            torch.manual_seed(1)
            random.seed(1)
            if "numpy" in sys.modules:
                sys.modules["numpy"].random.seed(1)

    def call(self, program: Any, inputs: Any) -> List[Tensor]:
        with self.surroundings():
            result = program(*inputs)
        return with_inner_tensors(tensors_in(result))

    def state(self, inputs: Any) -> List[Any]:
        """Parameters, buffers, gradients, an optimizer's state, and what the inputs hold."""
        tensors = self.reachable(inputs) if self.paths else {}
        return [tensors.get(path) for path in self.paths]
