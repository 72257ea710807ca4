"""Keeps a user's case from files, processes and sockets while the minimiser changes its code."""

from __future__ import annotations

import ast
import os
import sys
import traceback
from typing import Any

import torch

from stridefuzz._worker.running.case import read_source

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Python's audit events, by their modules. Those of `os` that only read are excepted.
OUTWARD = {"os", "shutil", "subprocess", "socket", "sqlite3", "ctypes", "tempfile", "pty"}
HARMLESS = {"os.listdir", "os.scandir", "os.walk", "os.putenv", "os.unsetenv"}
COMPILER = ("torch._dynamo.convert_frame", "torch._inductor.", "torch._functorch.", "importlib.")


def can_be_confined(path: str) -> bool:
    """Another library's native code could write without an audit event."""
    known = {"torch", "numpy", *getattr(sys, "stdlib_module_names", ())}
    names = []
    for node in ast.walk(ast.parse(read_source(path))):
        if isinstance(node, ast.Import):
            names += [x.name for x in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append(node.module or "")
    return all(x.partition(".")[0] in known for x in names)


def confine(path: str) -> None:
    """It lasts as long as the process."""

    def refuse_if_cases_own() -> None:
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if frame.f_code.co_filename == path:
                raise PermissionError("a changed case may not reach beyond its process")
            if str(frame.f_globals.get("__name__")).startswith(COMPILER):
                return

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & WRITING:
            refuse_if_cases_own()
        if event.partition(".")[0] in OUTWARD and event not in HARMLESS:
            refuse_if_cases_own()

    def file_writer(file: Any, *rest: Any, usual: Any = torch._C.PyTorchFileWriter) -> Any:
        if isinstance(file, str):  # torch.save() opens it in C++.
            refuse_if_cases_own()
        return usual(file, *rest)

    vars(torch._C)["PyTorchFileWriter"] = file_writer
    sys.addaudithook(audit)
