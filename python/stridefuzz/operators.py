from __future__ import annotations

import functools
from typing import Any

import torch


def operator_named(name: str) -> Any:
    """Takes a schema name, such as aten.roll.default, or the start of one."""
    return functools.reduce(getattr, name.split("."), torch.ops)
