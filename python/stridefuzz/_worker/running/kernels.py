"""Builds many of Inductor's C++ kernels as one file.

Inductor runs the compiler once for each kernel, and reading its headers is most of what that costs.
The kernels' source stays as it is, and a repro is confirmed without any of this.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
import sys
from dataclasses import dataclass
from typing import Any, Callable, ContextManager, Dict, Iterator, Sequence, Tuple
from unittest import mock

import torch

from stridefuzz._worker.running.case import Function

Slot = Tuple[str, int]  # A parameter's type, and how many of that type come before it.
Scope = Dict[str, Any]
# Unlike -O0, this leaves Inductor's precompiled header valid.
UNOPTIMISED = '#pragma GCC optimize("O0")\n'
KERNEL_IN_MESSAGE = re.compile(r"^kernel_(\d+):\d+:\d+: +(?:error|required from here)", re.M)
MOST_BUILDS = 3  # Of one file, each without the kernels that the last has refused.


@dataclass
class Kernel:
    """Stands in the generated module. Until it is built, it only zeroes its results."""

    types: Sequence[str]
    source: str
    built: Function | None = None

    def __call__(self, *arguments: Any) -> None:
        if self.built:
            return self.built(*arguments)  # type: ignore[no-any-return]
        for kind, x in zip(self.types, arguments):
            if "*" in kind and not kind.startswith("const"):
                x.untyped_storage().fill_(0)

    def slots(self) -> list[Slot]:
        return [(kind, self.types[:place].count(kind)) for place, kind in enumerate(self.types)]


def joint_source(kernels: list[Kernel], slots: list[Slot]) -> str:
    """Its one entry point takes a kernel's number, and parameters enough for any of them."""
    names = {slot: f"p{number}" for number, slot in enumerate(slots)}
    lines = []
    for number, kernel in enumerate(kernels):
        lines += [f"#define kernel kernel_{number}", f'#line 1 "kernel_{number}"']
        lines += [kernel.source, "#undef kernel"]
    lines.append('#line 1 "entry"')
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


def builder() -> tuple[Any, Function] | None:
    """Inductor's class that builds kernels, and a function that builds one now."""
    importlib.import_module("torch._inductor.compile_fx")
    home = sys.modules.get("torch._inductor.async_compile")  # From PyTorch 2.4 on.
    if home is None or not hasattr(home.AsyncCompile, "cpp_pybinding"):
        return None
    start, wait = home.AsyncCompile.cpp_pybinding, home.AsyncCompile.wait

    def build(*arguments: Any, **options: Any) -> Any:
        compiler = home.AsyncCompile()
        alone = {"kernel": start(compiler, *arguments, **options)}
        wait(compiler, alone)
        return alone["kernel"]

    return home.AsyncCompile, build


@contextlib.contextmanager
def kernels_handed_to(take: Callable[[list[Kernel], Function], None]) -> Iterator[None]:
    """It gets those of each of Inductor's graphs, before that first runs."""
    found = builder()
    if not found:
        yield
        return
    owner, build = found
    wait = owner.wait

    def put_off(_: Any, *arguments: Any, **options: Any) -> Any:
        is_usual = len(arguments) == 2 and not options  # A later release may ask for more.
        return Kernel(*arguments) if is_usual else build(*arguments, **options)

    def hand_over(compiler: Any, scope: Scope) -> None:
        if kernels := [x for x in scope.values() if isinstance(x, Kernel)]:
            take(kernels, build)
        wait(compiler, scope)

    with mock.patch.multiple(owner, cpp_pybinding=put_off, wait=hand_over):
        yield


def kernels_built_together() -> ContextManager[None]:
    """Each graph gets one file, which is not optimised."""

    def take(kernels: list[Kernel], build: Function) -> None:
        def build_quickly(types: Sequence[str], source: str) -> Any:
            return build(types, UNOPTIMISED + source)

        built = []
        with contextlib.suppress(Exception):
            built = build_together(kernels, build_quickly)
        # If they do not build together, the error is to be Inductor's own, if it has one.
        for x, function in zip(kernels, built or [build(x.types, x.source) for x in kernels]):
            x.built = function

    return kernels_handed_to(take)


def settings_for_build() -> tuple[tuple[str, Any], ...]:
    """Those that decide the compiler's flags. Scalar code builds with any vector instructions."""
    cpp = importlib.import_module("torch._inductor.config").cpp
    names = ("enable_unsafe_math_opt_flag", "enable_floating_point_contract_flag", "cxx", "simdlen")
    settings = {name: getattr(cpp, name) for name in names if hasattr(cpp, name)}
    settings["simdlen"] = None if settings["simdlen"] == 1 else settings["simdlen"]
    return tuple((f"cpp.{name}", x) for name, x in settings.items())


def build_all(kernels: list[Kernel], build: Function) -> None:
    """One that the compiler refuses is built alone when it is called, and raises there."""
    for x in kernels:
        x.built = functools.partial(build_and_call, x, build)
    for _ in range(MOST_BUILDS):
        try:
            for x, function in zip(kernels, build_together(kernels, build)):
                x.built = function
            return
        except Exception as error:
            refused = set(map(int, KERNEL_IN_MESSAGE.findall(str(error))))
            kernels = [x for i, x in enumerate(kernels) if i not in refused]
            if not refused or not kernels:
                return


def build_and_call(kernel: Kernel, build: Function, *arguments: Any) -> None:
    kernel.built = build(kernel.types, kernel.source)
    kernel(*arguments)


@contextlib.contextmanager
def kernels_put_off() -> Iterator[None]:
    """As it ends, those of all graphs are built as one file, with Inductor's own flags."""
    waiting: dict[Any, tuple[list[Kernel], Function]] = {}

    def take(kernels: list[Kernel], build: Function) -> None:
        waiting.setdefault(settings_for_build(), ([], build))[0].extend(kernels)

    with kernels_handed_to(take):
        yield
    for settings, (kernels, build) in waiting.items():
        with importlib.import_module("torch._inductor.config").patch(dict(settings)):
            build_all(kernels, build)
