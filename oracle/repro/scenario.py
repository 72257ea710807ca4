"""What follows a scenario, in a worker and in its repro."""

import collections
import importlib
import os
import random
import sys
import tempfile
import traceback
from typing import Any

import holes as hole
import torch


def facts(x: Any, path: Any, seen: Any) -> Any:
    """All that a caller can see of x. Each fact has a place, a kind, and text or numbers."""
    if torch.is_tensor(x):
        yield path, "dtype", str(x.dtype)
        yield path, "shape", str(list(x.shape))
        yield path, "requires_grad", str(x.requires_grad)
        values = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
        yield path, "value", values.detach().double().flatten().tolist()
        if x.requires_grad and x.is_leaf:
            gradient = torch.zeros_like(x) if x.grad is None else x.grad
            yield path + ".grad", "value", gradient.double().flatten().tolist()
    elif isinstance(x, float):
        yield path, "value", [x]
    elif isinstance(x, (int, str, type(None), set, frozenset)):
        yield path, "value", repr(sorted(x) if isinstance(x, (set, frozenset)) else x)
    elif not isinstance(x, tuple) and seen.setdefault(id(x), (x, path))[1] != path:
        yield path, "structure", "the same object as " + seen[id(x)][1]
    else:
        parts: Any = {} if callable(x) else getattr(x, "__dict__", {})
        way = "{}.{}"
        if isinstance(x, (dict, list, tuple, collections.deque)):
            parts, way = x if isinstance(x, dict) else dict(enumerate(x)), "{}[{!r}]"
        elif isinstance(x, torch.nn.Module):
            parts, way = x.state_dict(keep_vars=True), "{}.state_dict(keep_vars=True)[{!r}]"
        bound = f", at most {x.maxlen}" if isinstance(x, collections.deque) else ""
        yield path, "structure", f"{type(x).__name__} with {list(parts)}{bound}"
        for key, part in parts.items():
            yield from facts(part, way.format(path, key), seen)


def observed(steps: Any) -> Any:
    torch.manual_seed(0)
    random.seed(0)
    try:
        for number, step in enumerate(steps):
            yield list(facts(step, f"step{number}", {}))
    finally:
        torch.set_grad_enabled(True)
        torch.set_default_dtype(torch.float32)
        if torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(False)


def distance(expected: Any, actual: Any) -> Any:
    if expected[:2] != actual[:2] or {type(expected[2]), type(actual[2])} != {list}:
        return 0 if expected == actual else float("inf")
    gaps = [abs(p - q) for p, q in zip(expected[2], actual[2]) if repr(p) != repr(q)]
    return max([0, *(gap if gap == gap else float("inf") for gap in gaps)])


def shown(fact: Any, other: Any) -> Any:
    """Of many numbers, only the one that is furthest from the other side's."""
    place, _, values = fact
    if {type(values), type(other[2])} == {list} and len(other[2]) == len(values) > 12:
        gaps = [distance((0, 0, [p]), (0, 0, [q])) for p, q in zip(values, other[2])]
        index = gaps.index(max(gaps))
        return f"{values[index]} at {place}.flatten()[{index}]"
    return f"{values} at {place}"


if hole.forks:

    def in_another_process(call: Any) -> Any:
        """All that is left of the call is what it has put into the caches."""

        def fork_and_call() -> None:
            if (child := os.fork()) == 0:
                try:
                    call()
                    os._exit(0)
                finally:
                    os._exit(1)
            if os.waitpid(child, 0)[1]:
                call()  # This shows the child's error.
                raise ChildProcessError("the call fails only in another process")

        return fork_and_call


if hole.loads_artifacts:

    def from_artifacts(call: Any) -> Any:
        """The caches keep only what has been saved and loaded again."""
        if saved := torch.compiler.save_cache_artifacts():
            torch._inductor.codecache.FxGraphCache.clear()
            torch._functorch._aot_autograd.autograd_cache.AOTAutogradCache.clear()
            torch.compiler.load_cache_artifacts(saved[0])
        return call


if hole.packages:

    def packaged(module: Any, *examples: Any) -> Any:
        inductor = importlib.import_module("torch._inductor")
        with tempfile.TemporaryDirectory() as folder:
            exported = torch.export.export(module, examples)
            path = inductor.aoti_compile_and_package(exported, package_path=folder + "/model.pt2")
            return inductor.aoti_load_package(path)


if not hole.in_worker:

    def compile(f: Any, *examples: Any) -> Any:
        if hole.packages:
            return packaged(f, *examples) if examples else torch.compile(f, **hole.keywords)
        else:
            return torch.compile(f, **hole.keywords)

    if __name__ == "__main__":
        if hole.has_caches:
            caches = tempfile.TemporaryDirectory()
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = caches.name
            config: Any = importlib.import_module("torch._inductor.config")
            config.compile_threads = 1  # A pool of threads does not outlive a fork.
        torch._dynamo.config.suppress_errors = False
        torch._dynamo.config.cache_size_limit = 64
        try:
            eager = [x for step in observed(hole.scenario(lambda f, *examples: f)) for x in step]
        except Exception:
            traceback.print_exc()
            sys.exit(hole.cannot_tell)
        try:
            compiled = [x for step in observed(hole.scenario(compile)) for x in step]
        except Exception:
            traceback.print_exc()
            sys.exit(hole.after_error)
        for expected, actual in zip(eager, compiled):
            if distance(expected, actual) > hole.tolerance:
                print("eager:   ", shown(expected, actual))
                print("compiled:", shown(actual, expected))
                sys.exit(hole.verdict)
