"""Control flow in plain Python, for eager's side of a program with regions, and for a case's.

PyTorch's own cond, while_loop and scan call Dynamo even in eager. That is slow, shares Dynamo's
bugs, and refuses the dispatch modes under which the references run.
"""

from __future__ import annotations

import sys
from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.running.case import Function

MOST_ROUNDS = 1000  # Minimising easily makes a loop endless, which is no hang of PyTorch's.


def plain_cond(flag: Any, if_true: Function, if_false: Function, operands: Any) -> Any:
    return (if_true if flag else if_false)(*operands)


def plain_while_loop(
    goes_on: Function, body: Function, state: Any, others: Any, most_rounds: int = sys.maxsize
) -> Any:
    given = {id(x) for x in (*state, *others) if isinstance(x, Tensor)}
    carried = state
    for _ in range(most_rounds):
        if not goes_on(*carried, *others):  # PyTorch's own never returns an operand itself.
            return tuple(x.clone() if id(x) in given else x for x in carried)
        carried = body(*carried, *others)
    raise RuntimeError(f"a program's loop may have {most_rounds} rounds at most")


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


class PlainControlFlow:
    """What a program's regions call, with the signatures of PyTorch's public functions."""

    has_stood_in = False

    def cond(self, flag: Tensor, if_true: Function, if_false: Function, operands: Any) -> Any:
        self.has_stood_in = True
        return plain_cond(flag, if_true, if_false, operands)

    def while_loop(self, goes_on: Function, body: Function, state: Any) -> Any:
        self.has_stood_in = True
        return plain_while_loop(goes_on, body, state, (), MOST_ROUNDS)

    def scan(self, combine: Function, carry: Tensor, steps: Tensor) -> Any:
        self.has_stood_in = True
        carry, stacked = plain_scan(combine, [carry], [steps], ())
        return carry, stacked
