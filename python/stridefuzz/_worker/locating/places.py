"""Places in Python source, as a report names them."""

from __future__ import annotations

import functools
import os
import sysconfig
import traceback
from types import CodeType
from typing import Any, Iterator

import torch

import stridefuzz

TORCH = os.path.dirname(torch.__file__) + os.sep
PACKAGE = os.path.dirname(os.path.realpath(stridefuzz.__file__))
OURS = (PACKAGE + os.sep, os.path.join(os.path.dirname(PACKAGE), "launch.py"))
# They raise on their caller's behalf.
MESSENGERS = ("_check", "__call__", "_op_dk", "decompose")


@functools.lru_cache(maxsize=None)
def is_users(file: str) -> bool:
    """Whether it belongs to none of PyTorch, its dependencies, Python and stridefuzz."""
    is_standard = file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file
    is_dependency = any(f"{os.sep}{name}{os.sep}" in file for name in ("sympy", "mpmath"))
    is_ours = os.path.realpath(file).startswith(OURS)
    return not (is_standard or is_dependency or is_ours or file.startswith((TORCH, "<")))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def place(code: CodeType, line: int) -> dict[str, Any]:
    file = code.co_filename
    name = "torch/" + file[len(TORCH) :] if file.startswith(TORCH) else file
    return {"file": name, "line": line, "function": code.co_name}


def raised_at(error: BaseException) -> dict[str, Any] | None:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        code = frame.f_code
        is_known = code.co_filename.startswith(TORCH) or is_users(code.co_filename)
        if is_known and not code.co_name.startswith(MESSENGERS):
            return place(code, line)
    return None
