"""Calls of one function or module, saved as a case. Capture in fuzz/watch/captures.h."""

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
from torch.utils._python_dispatch import _disable_current_modes

from stridefuzz._local.ambience import ATTENTIONS
from stridefuzz._local.trial import MOST_SPARE_BYTES, copies_of, span_of
from stridefuzz._watch.settings import Settings
from stridefuzz.case_writer import Call, CaseWriter
from stridefuzz.harness import has_memory, tensors_in

FIRST_CALLS = 2
MOST_CALLS = 16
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
    attentions = [x for x in ATTENTIONS if getattr(torch.backends.cuda, f"{x}_sdp_enabled")()]
    if attentions and len(attentions) < len(ATTENTIONS):
        kinds = ", ".join(f"torch.nn.attention.SDPBackend.{ATTENTIONS[x]}" for x in attentions)
        modes.append(f'__import__("torch.nn.attention").nn.attention.sdpa_kernel([{kinds}])')
    if torch.is_inference_mode_enabled():
        return (*modes, "torch.inference_mode()")
    return tuple(modes) if torch.is_grad_enabled() else (*modes, "torch.no_grad()")


def without_spare_memory(x: Any) -> Any:
    """A batch may be a slice of a whole data set."""
    if type(x) is not Tensor or not has_memory(x) or not x.numel():
        return x
    start, end = span_of(x)
    if x.untyped_storage().nbytes() - (end - start) < MOST_SPARE_BYTES:
        return x
    return copies_of([x], set())[0].requires_grad_(x.requires_grad)


def description_of(subject: Any, context: Any, call_site: tuple[str, int]) -> dict[str, Any]:
    """WatchedFunction in fuzz/watch/captures.h. With no context, it was not compiled."""
    about = {
        "name": getattr(subject, "__name__", None) or type(subject).__name__,
        "call_site": {"file": call_site[0], "line": call_site[1]},
        "python": sys.executable,
        "is_on_gpu": torch.cuda.is_initialized(),
        "backend": "unknown" if context else "",
    }
    with contextlib.suppress(AttributeError):  # It has not come through torch.compile.
        about.update(Settings(context).described)
    return about


class Capture:
    def __init__(
        self, home: str, subject: Any, context: Any, call: Call, about: dict[str, Any], purpose: str
    ) -> None:
        """Raises OSError only if the supervisor has gone, and its folder with it."""
        self.folder = Path(tempfile.mkdtemp(prefix="", dir=home))
        self.shapes: set[Any] = set()
        self.about: dict[str, Any] = {
            "function": about,
            "purpose": purpose,
            "left_out": 0,
            "time": time.time(),
        }
        call_site = about["call_site"]["file"], about["call_site"]["line"]
        self.describe(failure="the process ended while it was being saved")
        with self.failure_noted():
            settings = Settings(context)
            modes = "".join(f"    stack.enter_context({mode})\n" for mode in modes_in_force())
            self.writer = CaseWriter(self.folder)
            prelude = settings.write(self.writer.data)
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
            with warnings.catch_warnings(), _disable_current_modes():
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
