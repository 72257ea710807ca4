"""The errors that a reduction makes by itself, in whichever order it takes its terms."""

from __future__ import annotations

import math
from typing import Any, Callable

import torch
from torch import Tensor

from stridefuzz._worker.reference.shadows import FLOATS, can_shadow, epsilon_of

SUMS = {torch.ops.aten.sum, torch.ops.prims.sum}
SOFTMAX = torch.ops.aten._softmax.default
MOST_ERRORS_OF_SUM = 8
# With the oracle's margin, these give what it allows for a sum in another order.
TERMS_PER_ERROR, MOST_ERRORS_OF_EQUAL_TERMS = 16, 105
SAMPLE = 256
MOST_LOST_BY_LOGSUMEXP = 1e-4  # More, as in a row that is all masked, is worth a finding.
Reduction = Callable[[Tensor], Any]  # The same call, on other terms.


def repeats_in(x: Tensor) -> int:
    """How often each element recurs along whole dimensions, but for the noise."""
    dims = (d for d in range(x.dim()) if x.isclose(x.narrow(d, 0, 1), rtol=1e-4, atol=0).all())
    return math.prod(x.shape[d] for d in dims)


def share_of_each_value(terms: Tensor) -> float:
    """Where a few values recur in any order, and else 0. Zeros add no error."""
    sample = terms.flatten()[:: terms.numel() // SAMPLE | 1]
    others = sample[sample != 0]
    values = len(others.unique())
    return len(others) / len(sample) / values if 0 < 4 * values <= len(others) else 0


def with_errors_of_sum(
    op: Any, total: Any, terms: Tensor, again: Reduction, epsilon: float, sign: int
) -> Any:
    """Errors of its operands cancel in a sum. Its own do not, least of all for equal terms."""
    if not can_shadow(total) or total.dtype not in FLOATS or not total.numel():
        return total
    count = terms.numel() / total.numel()
    errors = min(math.sqrt(count) / 2, MOST_ERRORS_OF_SUM) if count > 1 else 0
    error = sign * min(epsilon, epsilon_of(torch.float32))
    if not count > TERMS_PER_ERROR * errors > 0:
        return total * (1 + error * errors)
    is_sum = op.overloadpacket in SUMS and terms.is_floating_point() and not total.is_complex()
    equal = max(
        repeats_in(terms) / repeats_in(total), is_sum and count * share_of_each_value(terms)
    )
    error *= max(errors, min(min(count, equal) / TERMS_PER_ERROR, MOST_ERRORS_OF_EQUAL_TERMS))
    if not is_sum:
        return total * (1 + error)
    # The partial sums wander about so far, also where the total cancels.
    wander = again(terms.double().square()).sqrt()
    return total * (1 + error) + error * (wander - total.abs()).clamp(min=0).nan_to_num(0, 0, 0)


def with_early_overflow(product: Tensor, factors: Tensor, again: Reduction) -> Tensor:
    """If the large factors come first, no zero undoes their overflow. Halves go by float32."""
    if not factors.is_floating_point() or not product.is_floating_point():
        return product
    most = max(torch.finfo(factors.dtype).max, torch.finfo(torch.float32).max)
    return product.where(~(again(factors.double().abs().clamp(min=1)) > most), product * math.inf)


def as_attention_recomputes(weights: Tensor, scores: Tensor, dim: int, sign: int) -> Tensor:
    """A fused backward takes them from a rounded logsumexp, which loses the smallest."""
    epsilon = min(epsilon_of(scores.dtype), epsilon_of(torch.float32))
    rounding = scores.detach().amax(dim, keepdim=True).abs().double() * epsilon / 2
    lost = rounding.clamp(max=MOST_LOST_BY_LOGSUMEXP).minimum(1 - weights.amax(dim, True))
    return weights * (1 + sign * lost)
