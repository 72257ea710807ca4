"""Checks a call that was not due, as soon as its results or gradients turn NaN or infinite."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass
from typing import Any, Iterator, Sequence

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from stridefuzz._local.ambience import Ambience
from stridefuzz._local.checker import CheckedCall
from stridefuzz._local.trial import plain_parts
from stridefuzz._worker.reference.shadows import FLOATS, can_shadow


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.no_grad():
        yield


def is_finite(values: Any) -> bool:
    with unobserved():
        sums: dict[torch.device, list[Tensor]] = {}
        for x in plain_parts(values):
            if can_shadow(x) and x.is_floating_point() and x.dtype in FLOATS:
                sums.setdefault(x.device, []).append(x.sum(dtype=torch.float32))
        return all(torch.stack(x).isfinite().all() for x in sums.values())


def without_history(x: Any) -> Any:
    """A hook holds it, and a history could lead back to that hook."""
    if not isinstance(x, Tensor) or isinstance(x, torch.nn.Parameter):
        return x
    return x.detach().requires_grad_(x.requires_grad)


@dataclass
class Finiteness:
    """Of one graph's last call."""

    of_results: bool = True
    of_gradients: bool = True

    def run(self, call: CheckedCall, inputs: Sequence[Any]) -> Any:
        then = Ambience()
        outputs = call.run(inputs)
        were_finite, self.of_results = self.of_results, is_finite(outputs)
        if were_finite and not self.of_results and not call.checks_forward:
            call.check_again(inputs, then, None)
        if self.of_results and not call.action and torch.is_grad_enabled():
            with unobserved():
                kept = list(map(without_history, inputs))
            action = functools.partial(self.after_backward, call, kept, then, self.of_gradients)
            call.await_backward(outputs, action, is_after=True)
        return outputs

    def after_backward(
        self,
        call: CheckedCall,
        inputs: list[Any],
        then: Ambience,
        were_finite: bool,
        tangents: Any,
        gradients: Any,
    ) -> None:
        """It is called for each node that the results have."""
        self.of_gradients = is_finite(gradients)
        if self.of_gradients:
            return
        call.action = None
        if were_finite and is_finite(tangents):
            call.check_again(inputs, then, tangents)
