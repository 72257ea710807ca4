"""Builds all the C++ kernels of one Inductor graph as one unoptimised file.

Inductor runs the compiler once for each kernel, at -O3, and on tiny tensors that is most of what a
check costs. The kernels' source stays as it is, and a repro is confirmed without any of this.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from dataclasses import dataclass
from typing import Any, Dict, Iterator, Sequence, Tuple
from unittest import mock

import torch

from stridefuzz._worker.running.case import Function
from stridefuzz._worker.running.clang import clang_first

Slot = Tuple[str, int]  # A parameter's type, and how many of that type come before it.
Scope = Dict[str, Any]


@dataclass
class Kernel:
    """Stands in the generated module until that waits for its kernels."""

    types: Sequence[str]
    source: str

    def slots(self) -> list[Slot]:
        return [(kind, self.types[:place].count(kind)) for place, kind in enumerate(self.types)]


def joint_source(kernels: list[Kernel], slots: list[Slot]) -> str:
    """Its one entry point takes a kernel's number, and parameters enough for any of them."""
    names = {slot: f"p{number}" for number, slot in enumerate(slots)}
    # Unlike -O0, this leaves Inductor's precompiled header valid.
    lines = ['#pragma GCC optimize("O0")']
    for number, kernel in enumerate(kernels):
        lines += [f"#define kernel kernel_{number}", kernel.source, "#undef kernel"]
    parameters = "".join(f", {kind} {name}" for (kind, _), name in names.items())
    lines.append(f'extern "C" void kernel(int64_t which{parameters}) {{')
    for number, kernel in enumerate(kernels):
        arguments = ", ".join(names[slot] for slot in kernel.slots())
        lines.append(f"  if (which == {number}) kernel_{number}({arguments});")
    return "\n".join([*lines, "}\n"])


def build_together(kernels: list[Kernel], build: Function) -> list[Function]:
    slots = sorted({slot for kernel in kernels for slot in kernel.slots()})
    entry = build(["int64_t", *(kind for kind, _ in slots)], joint_source(kernels, slots))
    with torch._C._DisableTorchDispatch():
        placeholder = torch.empty(1)
    unused = {slot: placeholder if "*" in slot[0] else 0 for slot in slots}

    def run(number: int, own_slots: list[Slot], *arguments: Any) -> None:
        entry(number, *{**unused, **dict(zip(own_slots, arguments))}.values())

    return [functools.partial(run, number, x.slots()) for number, x in enumerate(kernels)]


@contextlib.contextmanager
def kernels_built_together(may_use_clang: bool) -> Iterator[None]:
    importlib.import_module("torch._inductor.compile_fx")
    home = sys.modules.get("torch._inductor.async_compile")  # From PyTorch 2.4 on.
    if home is None or not hasattr(home.AsyncCompile, "cpp_pybinding"):
        yield
        return
    build_one, wait = home.AsyncCompile.cpp_pybinding, home.AsyncCompile.wait

    def build_and_wait(compiler: Any, scope: Scope) -> None:
        def build(types: Sequence[str], source: str) -> Any:
            alone = {"kernel": build_one(compiler, types, source)}
            wait(compiler, alone)
            return alone["kernel"]

        def build_quickly(types: Sequence[str], source: str) -> Any:
            with clang_first(source) if may_use_clang else contextlib.nullcontext():
                return build(types, source)

        kernels = {name: x for name, x in scope.items() if isinstance(x, Kernel)}
        built = []
        with contextlib.suppress(Exception):
            built = build_together(list(kernels.values()), build_quickly) if kernels else []
        # If they do not build together, the error is to be Inductor's own, if it has one.
        scope.update(zip(kernels, built or [build(x.types, x.source) for x in kernels.values()]))
        wait(compiler, scope)

    def put_off(compiler: Any, *arguments: Any, **options: Any) -> Any:
        is_usual = len(arguments) == 2 and not options  # A later release may ask for more.
        return Kernel(*arguments) if is_usual else build_one(compiler, *arguments, **options)

    with mock.patch.multiple(home.AsyncCompile, cpp_pybinding=put_off, wait=build_and_wait):
        yield
