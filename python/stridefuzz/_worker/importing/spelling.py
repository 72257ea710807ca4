"""A dispatcher call's arguments in the syntax of a program file."""

from __future__ import annotations

import json
import math
from typing import Any

import torch

# A program's tensors are all strided, and lie on one device.
NEEDLESS_KEYWORDS = ("layout", "pin_memory")


class Name(str):
    """Stands in an argument list for a tensor, and is written without quotes."""


def text(arg: Any) -> str:
    if isinstance(arg, (list, tuple)):
        return f"[{', '.join(map(text, arg))}]"
    if isinstance(arg, float) and not math.isfinite(arg):
        return f'float("{arg}")'
    if isinstance(arg, torch.device):
        return "x0.device"
    return json.dumps(arg) if type(arg) is str else str(arg)


def arguments_text(args: Any, kwargs: dict[str, Any]) -> str:
    keywords = [f"{k}={text(v)}" for k, v in kwargs.items() if k not in NEEDLESS_KEYWORDS]
    return ", ".join([*map(text, args), *keywords])
