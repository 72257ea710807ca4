"""Reads the patterns that Inductor has registered, for the generator to aim at.

One that was traced from a function is recorded from that. Any other is a tree: see pattern_text.py.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import inspect
import traceback
from typing import Any, Iterator
from unittest import mock

import torch
from torch import Tensor

from stridefuzz._worker.aiming.pattern_text import ways_to_write
from stridefuzz._worker.importing.recording import record
from stridefuzz._worker.locating.compiler_steps import has_hooks, name_of_pattern


def register_all(device: str) -> list[dict[str, Any]]:
    """Returns the arguments of each call of register_replacement. Inductor does this lazily."""
    matcher: Any = importlib.import_module("torch._inductor.pattern_matcher")
    usual = matcher.register_replacement
    calls: list[dict[str, Any]] = []

    def noting(*arguments: Any, **options: Any) -> Any:
        given = inspect.signature(usual).bind(*arguments, **options).arguments
        is_registered = usual(*arguments, **options)
        if is_registered:
            calls.append(given)
        return is_registered

    with mock.patch.object(matcher, "register_replacement", noting):
        compiler: Any = importlib.import_module("torch._inductor.compile_fx")
        from torch._functorch._aot_autograd.utils import make_boxed_func
        from torch._inductor.fx_passes import post_grad, pre_grad

        def up_to_lowering(module: Any, inputs: Any) -> Any:
            return compiler.compile_fx(
                module, inputs, lambda graph, *_, **__: make_boxed_func(graph)
            )

        with torch._functorch.config.patch(enable_autograd_cache=False):
            torch.compile(lambda x: x + 1, backend=up_to_lowering)(torch.ones(2, device=device))
        for stage in (pre_grad, post_grad):
            stage.lazy_init()
    return calls


def entries() -> Iterator[tuple[Any, str]]:
    """Each with the name of its pass."""
    from torch._inductor.pattern_matcher import PatternMatcherPass

    gc.unfreeze()  # Passes are listed nowhere, and those of an --import have been frozen.
    passes = [x for x in gc.get_objects() if issubclass(type(x), PatternMatcherPass)]
    gc.freeze()
    for one in passes:
        for entry in {id(x): x for row in one.patterns.values() for x in row}.values():
            yield entry, one.pass_name or ""


def small_inputs(examples: list[Any], extra: int, trains: bool) -> list[Any]:
    """Sizes that differ stay different, and in their order."""
    sizes = sorted({n for x in examples if isinstance(x, Tensor) for n in x.shape if n > 1})

    def like(x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        shape = [sizes.index(n) + 2 + extra if n > 1 else n for n in x.shape]
        numbers = torch.rand(shape) + 0.5 if x.dim() == 0 else torch.randn(shape)
        return numbers.to(x.dtype).requires_grad_(trains and x.requires_grad)

    return [like(x) for x in examples]


def variants_of(given: dict[str, Any]) -> list[dict[str, Any]]:
    """To be traced, a number is given as a tensor. A check may then take only the number."""
    examples = given["example_inputs"]

    def is_scalar(x: Any) -> bool:
        return isinstance(x, Tensor) and x.dim() == 0 and x.is_floating_point()

    if not any(map(is_scalar, examples)):
        return [given]

    def with_numbers(*tensors: Any, **options: Any) -> Any:
        rest = iter(tensors)
        return given["search_fn"](
            *(3.0 if is_scalar(x) else next(rest) for x in examples), **options
        )

    tensors = [x for x in examples if not is_scalar(x)]
    return [given, {**given, "search_fn": with_numbers, "example_inputs": tensors}]


def recordings_of(given: dict[str, Any]) -> list[dict[str, Any]]:
    """None if it draws random numbers, or does not run on the CPU."""
    from torch._inductor.pattern_matcher import joint_fwd_bwd

    search, numbers = given["search_fn"], given.get("scalar_workaround") or {}
    trains = given["trace_fn"] is joint_fwd_bwd
    names = {
        "program": lambda *xs: search(*xs, **numbers),
        "make_inputs": lambda: [small_inputs(given["example_inputs"], x, trains) for x in (0, 1)],
    }
    with contextlib.suppress(Exception):  # The report lists it as never applied.
        inputs = names["make_inputs"]()[0]
        state = torch.get_rng_state()
        names["program"](*inputs)
        if torch.equal(state, torch.get_rng_state()):
            return [record(names, binding) for binding in (0, 1)]
    return []


def all_patterns(device: str) -> dict[str, Any]:
    traced = [(x.get("pattern_name") or x["search_fn"].__name__, x) for x in register_all(device)]
    registered = sorted(entries(), key=lambda x: name_of_pattern(x[0]))
    recorded = [(name, recordings_of(x)) for name, given in traced for x in variants_of(given)]
    written = {
        way["program"]: {"name": name_of_pattern(entry), **way}
        for entry, its_pass in registered
        if name_of_pattern(entry) not in dict(traced)
        for way in ways_to_write(entry.pattern, its_pass)
    }
    return {
        "names": [name_of_pattern(entry) for entry, _ in registered],
        "recorded": [{"name": name, "recordings": x} for name, x in recorded if x],
        "written": [written[text] for text in sorted(written)],
    }


def read_patterns(device: str) -> dict[str, Any]:
    if not has_hooks():
        return {"failure": "that needs PyTorch 2.8 or later"}
    try:
        return all_patterns(device)
    except Exception:  # This rests on private names. The rest of a campaign does not need it.
        return {"failure": traceback.format_exc().splitlines()[-1]}
