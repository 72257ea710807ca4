"""Calls of one function or module, saved as a case. Capture in fuzz/cases/captures.h."""

from __future__ import annotations

import contextlib
import json
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, Iterator

import torch
from torch import Tensor

from stridefuzz._watch.settings import Settings
from stridefuzz.case_writer import Call, CaseWriter
from stridefuzz.harness import has_memory, tensors_in

FIRST_CALLS = 2
MOST_CALLS = 16
MOST_SPARE_BYTES = 1 << 24
PRELUDE = """

stridefuzz_prelude = {!a}  # All that a minimised repro needs.
"""
CONTEXT = """

def call_context():
    stack = __import__("contextlib").ExitStack()
{}    return stack
"""
RESULTS = """

def stridefuzz_results_seen():
    return torch.load(data / "results.pt", weights_only=False)
"""


def modes_in_force() -> tuple[str, ...]:
    modes = [
        f"torch.autocast({device!r}, {torch.get_autocast_dtype(device)})"
        for device in ("cpu", "cuda")
        if torch.is_autocast_enabled(device)
    ]
    if torch.is_inference_mode_enabled():
        return (*modes, "torch.inference_mode()")
    return tuple(modes) if torch.is_grad_enabled() else (*modes, "torch.no_grad()")


def without_spare_memory(x: Any) -> Any:
    """A batch may be a slice of a whole data set."""
    if type(x) is not Tensor or not has_memory(x) or not x.numel():
        return x
    span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride()))
    if x.untyped_storage().nbytes() - span * x.element_size() < MOST_SPARE_BYTES:
        return x
    own = x.detach().as_strided([span], [1]).clone().as_strided(x.shape, x.stride())
    return own.requires_grad_(x.requires_grad)


class Capture:
    def __init__(
        self, home: str, subject: Any, context: Any, call: Call, call_site: tuple[str, int]
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="", dir=home))
        self.shapes: set[Any] = set()
        self.about: dict[str, Any] = {
            "name": getattr(subject, "__name__", None) or type(subject).__name__,
            "call_site": "{}:{}".format(*call_site),
            "python": sys.executable,
            "backend": "unknown" if context else "",
            "left_out": 0,
            "time": time.time(),
        }
        self.describe(failure="the process ended while it was being saved")
        with self.failure_noted():
            settings = Settings(context)
            self.about.update(settings.described)
            modes = "".join(f"    stack.enter_context({mode})\n" for mode in modes_in_force())
            self.writer = CaseWriter(self.folder)
            prelude = settings.write(self.folder)
            addition = PRELUDE.format(prelude) + (modes and CONTEXT.format(modes))
            self.writer.write(subject, call, call_site, prelude, addition)
            self.writer.add(list(map(without_spare_memory, call.inputs())))
            self.describe(failure="")

    def describe(self, **changes: Any) -> None:
        self.about.update(changes)
        (self.folder / "unfinished").write_text(json.dumps(self.about))
        (self.folder / "unfinished").replace(self.folder / "capture.json")

    @contextlib.contextmanager
    def failure_noted(self) -> Iterator[None]:
        """The command goes on as if nothing had happened."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        except Exception as error:
            with contextlib.suppress(OSError):  # The disk is full, and an earlier note stands.
                self.describe(failure=f"{type(error).__name__}: {error}")

    def offer(self, call: Call, shapes: Any) -> None:
        if self.about["failure"] or (shapes in self.shapes and self.writer.bindings >= FIRST_CALLS):
            return
        self.shapes.add(shapes)
        if self.writer.bindings == MOST_CALLS:
            self.leave_out()
            return
        with self.failure_noted():
            self.writer.add(list(map(without_spare_memory, call.inputs())))

    def leave_out(self) -> None:
        with self.failure_noted():
            self.describe(left_out=self.about["left_out"] + 1)

    def add_results(self, result: Any) -> None:
        if self.about["failure"]:
            return
        with self.failure_noted():
            self.writer.save([x.detach() for x in tensors_in(result)], "results.pt")
            with self.writer.path.open("a") as file:
                file.write(RESULTS)
