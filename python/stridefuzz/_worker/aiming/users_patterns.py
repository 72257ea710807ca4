"""The patterns that a user's backend looks for: small functions, and those of a pattern matcher."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import sys
from typing import Any

import torch

from stridefuzz._worker.aiming.pattern_text import ways_to_write
from stridefuzz._worker.aiming.patterns import entries
from stridefuzz._worker.importing.importer import describe_error
from stridefuzz._worker.importing.recording import record
from stridefuzz._worker.locating.compiler_steps import code_of_pattern, name_of_pattern
from stridefuzz._worker.locating.places import is_users
from stridefuzz._worker.running.case import Function, read_source, run_file
from stridefuzz.harness import tensors_in

SIZE = 4  # Equal sizes fit most operators.
RANKS = (2, 1, 4, 3)
MOST_GUESSES = 1024


def recordings_of(function: Function, tensors: int) -> list[dict[str, Any]]:
    """On the first ranks that it takes. Raises its first error if there are none."""
    errors = []
    for ranks in itertools.islice(itertools.product(RANKS, repeat=tensors), MOST_GUESSES):
        for draw in (torch.randn, lambda shape: torch.rand(shape) + 0.5):

            def make_inputs(draw: Any = draw, ranks: Any = ranks) -> list[Any]:
                torch.manual_seed(0)
                return [[draw([SIZE] * rank) for rank in ranks]]

            try:
                if all(y.isfinite().all() for y in tensors_in(function(*make_inputs()[0]))):
                    return [record({"program": function, "make_inputs": make_inputs}, 0)]
            except Exception as error:
                errors.append(error)
                break
    raise errors[0] if errors else ValueError("its results are not finite")


def names_in(path: str) -> dict[str, Any]:
    """An --import may have run it already, and a backend can be registered only once."""
    for module in list(sys.modules.values()):
        if inspect.ismodule(module) and vars(module).get("__file__") == path:
            return vars(module)
    return run_file("stridefuzz_patterns", path)


def functions_in(path: str) -> dict[str, Any] | None:
    """None for a case file."""
    try:
        if {"program", "make_inputs"} & set(compile(read_source(path), path, "exec").co_names):
            return None
        names = names_in(path)
    except (Exception, SystemExit) as error:
        return {"error": describe_error(error, path)}
    recorded, left_out = [], []
    for name, function in list(names.items()):
        is_own = inspect.isfunction(function) and function.__module__ == names["__name__"]
        if not is_own or name.startswith("_") or name not in names.get("__all__", [name]):
            continue
        tensors = function.__code__.co_argcount - len(function.__defaults__ or ())
        try:
            recorded.append({"name": name, "recordings": recordings_of(function, tensors)})
        except Exception as error:
            left_out.append(f"{name}:{describe_error(error, path)}")
    return {"recorded": recorded, "left_out": left_out}


def as_function(pattern: Any) -> tuple[Function, int]:
    """Of a tree of Python functions and methods, with the number of tensors that it takes."""
    matcher: Any = sys.modules["torch._inductor.pattern_matcher"]
    holes: dict[object, int] = {}

    def value_of(node: Any, tensors: Any) -> Any:
        if isinstance(node, (list, tuple)):
            return type(node)(value_of(x, tensors) for x in node)
        if not isinstance(node, matcher.PatternExpr):
            return node
        if not hasattr(node, "args"):
            place = holes.setdefault(getattr(node, "name", None) or id(node), len(holes))
            return tensors and tensors[place]
        args = value_of(node.args, tensors)
        kwargs = {name: value_of(x, tensors) for name, x in node.kwargs.items()}
        target = node.fns[0]
        function = getattr(torch.Tensor, target) if isinstance(target, str) else target
        return tensors and function(*args, **kwargs)

    value_of(pattern, ())
    return lambda *tensors: value_of(pattern, tensors), len(holes)


def patterns_of(backends: list[str], device: str) -> dict[str, Any]:
    """RegisteredPatterns in fuzz/workers/python_runner.h."""
    for backend in backends:  # It may register them as it first compiles.
        with contextlib.suppress(Exception):  # The campaign will meet that too.
            torch._dynamo.reset()
            torch.compile(lambda x: x + 1, backend=backend)(torch.ones(2, device=device))
    found: dict[str, Any] = {"names": [], "recorded": [], "written": [], "left_out": []}
    has_matcher = "torch._inductor.pattern_matcher" in sys.modules
    for entry, _ in sorted(entries(), key=lambda x: name_of_pattern(x[0])) if has_matcher else []:
        code, name = code_of_pattern(entry), name_of_pattern(entry)
        if not code or not is_users(code.co_filename):
            continue
        ways = [{"name": name, **way} for way in ways_to_write(entry.pattern, "")]
        try:
            if not ways:
                recordings = recordings_of(*as_function(entry.pattern))
                found["recorded"].append({"name": name, "recordings": recordings})
            found["written"] += ways
            found["names"].append(name)
        except Exception as error:
            found["left_out"].append(f"{name}: {type(error).__name__}: {error}")
    return found
