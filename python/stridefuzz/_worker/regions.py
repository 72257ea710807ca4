"""Control flow in plain Python, for eager's side of a program with regions.

PyTorch's own cond, while_loop and scan call Dynamo even in eager. That is slow, shares Dynamo's
bugs, and refuses the dispatch modes under which the references run.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.case import Function

MOST_ROUNDS = 1000  # Minimising easily makes a loop endless, which is no hang of PyTorch's.


class PlainControlFlow:
    has_stood_in = False

    def cond(self, flag: Tensor, if_true: Function, if_false: Function, operands: Any) -> Any:
        self.has_stood_in = True
        return (if_true if flag else if_false)(*operands)

    def while_loop(self, goes_on: Function, body: Function, state: Any) -> Any:
        self.has_stood_in = True
        carried = state
        for _ in range(MOST_ROUNDS):
            if not goes_on(*carried):
                return tuple(x.clone() for x in state) if carried is state else carried
            carried = body(*carried)
        raise RuntimeError(f"a program's loop may have {MOST_ROUNDS} rounds at most")

    def scan(self, combine: Function, carry: Tensor, steps: Tensor) -> Any:
        self.has_stood_in = True
        results = []
        for step in steps:
            carry, result = combine(carry, step)
            results.append(result)
        return carry, torch.stack(results)
