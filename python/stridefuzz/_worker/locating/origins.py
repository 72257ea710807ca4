"""Where in a user's code a call is made. Origin in program/program.h."""

from __future__ import annotations

import sys
import traceback
from types import FrameType
from typing import Any, Iterable

import torch

from stridefuzz._worker.locating.places import is_users
from stridefuzz.harness import Harness


class Origins:
    def __init__(self, harness: Harness) -> None:
        """A case that we have written stands for the line in which the user makes its call."""
        names, modules = harness.names, harness.modules
        self.call_site: tuple[str, int] | None = names.get("stridefuzz_call_site")
        self.own_file = names.get("__file__") if self.call_site else None
        self.paths: dict[int, str] = {}
        self.modules: dict[str, torch.nn.Module] = {}
        # A block may have a name of its own in the file, but its path is that in the whole model.
        inner = {id(child) for module in modules for child in module.children()}
        for root in (module for module in modules if id(module) not in inner):
            for path, module in root.named_modules():
                self.paths.setdefault(id(module), path)
                self.modules.setdefault(path, module)

    def here(self) -> dict[str, Any] | None:
        return self.among(traceback.walk_stack(sys._getframe()))

    def among(self, frames: Iterable[tuple[FrameType, int]]) -> dict[str, Any] | None:
        """The innermost frame comes first."""
        place, module = None, None
        for frame, line in frames:
            code = frame.f_code
            if (
                module is None
                and code.co_varnames[:1] == ("self",)
                and code.co_name != "__torch_dispatch__"
            ):
                module = self.paths.get(id(frame.f_locals.get("self")))
            if place is None and self.is_of_user(code.co_filename):
                place = (code.co_filename, line)
            if place and module is not None:
                break
        return self.at(place, module)

    def of_error(self, error: BaseException) -> dict[str, Any] | None:
        """Dynamo's errors say which lines it was tracing."""
        traced = [
            x for x in getattr(error, "real_stack", None) or [] if self.is_of_user(x.filename)
        ]
        if traced:
            return self.at((traced[-1].filename, traced[-1].lineno), None)
        return self.among(reversed(list(traceback.walk_tb(error.__traceback__))))

    def is_of_user(self, file: str) -> bool:
        return is_users(file) and file != self.own_file

    def at(self, place: tuple[str, int] | None, module: str | None) -> dict[str, Any] | None:
        place = place or self.call_site
        return {"file": place[0], "line": place[1], "module": module} if place else None
