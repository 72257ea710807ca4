"""Control flow in plain Python, for eager's side of a program with regions.

PyTorch's own cond, while_loop and scan call Dynamo even in eager. That is slow, shares Dynamo's
bugs, and refuses the dispatch modes under which the references run.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.case import Function


class PlainControlFlow:
    @staticmethod
    def cond(flag: Tensor, if_true: Function, if_false: Function, operands: Any) -> Any:
        return (if_true if flag else if_false)(*operands)

    @staticmethod
    def while_loop(goes_on: Function, body: Function, state: Any) -> Any:
        carried = state
        while goes_on(*carried):
            carried = body(*carried)
        return tuple(x.clone() for x in state) if carried is state else carried

    @staticmethod
    def scan(combine: Function, carry: Tensor, steps: Tensor) -> Any:
        results = []
        for step in steps:
            carry, result = combine(carry, step)
            results.append(result)
        return carry, torch.stack(results)
