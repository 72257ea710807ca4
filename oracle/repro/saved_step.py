"""A case that makes one call, on operands that lie in a file beside it."""

from pathlib import Path
from typing import Any

import holes as hole
import torch


def program(*inputs: Any) -> Any:
    hole.parameters = inputs
    return hole.call


def make_inputs() -> Any:
    return [torch.load(Path(__file__).with_name(hole.operands_file))]
