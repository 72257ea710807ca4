"""Control flow in plain Python, for eager's side of a program with regions, and for a case's.

PyTorch's own cond, while_loop and scan call Dynamo even in eager. That is slow, shares Dynamo's
bugs, and refuses the dispatch modes under which the references run.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.running.case import Function

MOST_ROUNDS = 1000  # Minimising easily makes a loop endless, which is no hang of PyTorch's.


class PlainControlFlow:
    has_stood_in = False

    def cond(self, flag: Tensor, if_true: Function, if_false: Function, operands: Any) -> Any:
        self.has_stood_in = True
        return plain_cond(flag, if_true, if_false, operands)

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


def plain_cond(flag: Any, if_true: Function, if_false: Function, operands: Any) -> Any:
    return (if_true if flag else if_false)(*operands)


def plain_while_loop(goes_on: Function, body: Function, state: Any, others: Any) -> Any:
    while goes_on(*state, *others):
        state = body(*state, *others)
    return tuple(x.clone() if isinstance(x, Tensor) else x for x in state)


def plain_scan(combine: Function, carry: Any, steps: Any, others: Any) -> Any:
    rounds = []
    for step in zip(*steps):
        results = combine(*carry, *step, *others)
        carry = results[: len(carry)]
        rounds.append(results[len(carry) :])
    return (*carry, *(None if ys[0] is None else torch.stack(ys) for ys in zip(*rounds)))


# A case calls PyTorch's own, which reach a dispatch mode as these higher-order operators.
PLAIN_OPERATORS: dict[str, Function] = {
    "cond": plain_cond,
    "while_loop": plain_while_loop,
    "scan": plain_scan,
}
