"""What is sent to the oracle. oracle/compare/local_error.h describes each field."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import Any, Iterable

import torch

from stridefuzz._worker.locating.places import is_users

HUGE = 1e30  # JSON has no infinity.
FRAME = re.compile(r'File "(.+)", line (\d+)')  # A node has its frames only as text.
# The root and the parts of L['self']._modules['blocks'][2].gate. A decorator has `self` in `args`.
ROOT = re.compile(r"^\w*\['args'\]\[\d+\]|^\w*\[[^]]*\]")
PATH_PART = re.compile(r"\['?([^]']+)'?\]|\.(\w+)")


class NotChecked(Exception):
    """Its message says why, to the user."""


def is_for_memory(error: BaseException) -> bool:
    return isinstance(error, (MemoryError, torch.cuda.OutOfMemoryError))


def why_not(error: BaseException) -> str:
    if isinstance(error, NotChecked):
        return str(error)
    if is_for_memory(error):
        return "it is too large for the memory that is left"
    return f"{type(error).__name__}: {error}".partition("\n")[0]


@dataclass
class Measure:
    level: str
    name: str
    dtype: str = ""
    elements: int = 0
    error: float = 0
    noise: float = 0
    bias: float = 0
    bias_noise: float = 0
    eager_error: float = 0
    compiled_error: float = 0
    is_zero: bool = False
    is_eagers_call: bool = False
    structures: list[str] = field(default_factory=list)
    exemption: str | None = None
    why_not: str = ""
    kernels: list[int] = field(default_factory=list)
    origins: list[dict[str, Any]] = field(default_factory=list)
    ops: list[str] = field(default_factory=list)

    def leave(self, exemption: str, why: str) -> None:
        self.exemption, self.why_not = exemption, why

    def blame(self, nodes: Iterable[torch.fx.Node]) -> None:
        """The likeliest comes first."""
        for node in nodes:
            origin, op = origin_of(node), node.meta.get("original_aten")
            if origin and origin not in self.origins:
                self.origins.append(origin)
            if op and str(op) not in self.ops:
                self.ops.append(str(op))


@dataclass(frozen=True)
class Screen:
    """The oracle clears all that is within this, so only the rest needs a better `noise`."""

    negligible: float = 1e-4
    negligible_in_float64: float = 1e-9
    of_noise: float = 4

    def suspects(self, x: Measure) -> bool:
        is_double = x.dtype in ("float64", "complex128") and x.level in ("ends", "python")
        least = (self.negligible_in_float64 if is_double else self.negligible) * is_inexact(x.dtype)

        def is_beyond(error: float, noise: float) -> bool:
            return error > max(least, self.of_noise * noise)

        return not x.exemption and (is_beyond(x.error, x.noise) or is_beyond(x.bias, x.bias_noise))


def is_inexact(name: str) -> bool:
    dtype = getattr(torch, name, torch.bool)
    return bool(dtype.is_floating_point or dtype.is_complex)


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).partition(".")[2]


def share(part: float, whole: float) -> float:
    if part == 0:
        return 0
    return min(part / whole, HUGE) if whole and not math.isnan(part / whole) else HUGE


def spelled(path: str) -> str:
    """A source of Dynamo's as `named_modules()` spells it, without the name of its root."""
    parts = [x or y for x, y in PATH_PART.findall(ROOT.sub("", path))]
    return ".".join(x for x in parts if x not in ("_modules", "_parameters", "_buffers"))


def origin_of(node: torch.fx.Node) -> dict[str, Any] | None:
    """Origin in program/program.h. It has no file if all of the stack is PyTorch's."""
    frames = [x for x in FRAME.findall(node.stack_trace or "") if is_users(x[0])]
    modules = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
    paths = [path for path, _ in modules.values()]
    # A module that is reached through a global is no part of the model that calls it.
    paths = [x for x in paths if x.startswith("L[")] or paths
    module = spelled(paths[-1]) if paths else None
    if not frames and module is None:
        return None
    file, line = frames[-1] if frames else ("", 0)
    return {"file": file, "line": int(line), "module": module}
