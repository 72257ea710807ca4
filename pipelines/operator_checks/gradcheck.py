"""A call whose gradient is its own where finite differences allow that, and theirs elsewhere.

They are taken with two steps. How far the two disagree shows a kink, a jump or coarse rounding.
"""

from typing import Any

import holes as hole
import torch
from torch.utils._pytree import tree_flatten
from torch.utils._pytree import tree_unflatten

STEP = 2.0**-7  # The operator may compute in float32, whatever it is given.
ELEMENTS_TRIED = 12
if hole.in_worker:
    unjudged: Any = set()


def slope_and_doubt(weighted: Any, x: Any, index: Any) -> Any:
    own = x[index].item()
    step = STEP * max(1, abs(own))
    at = []
    for steps in (-1, -0.5, 0.5, 1, 0):
        x[index] = own + steps * step
        at.append(weighted())
    coarse, fine = (at[3] - at[0]).sum() / (2 * step), (at[2] - at[1]).sum() / step
    kink = (at[3] + at[0] - 4 * (at[2] + at[1]) + 6 * at[4]).abs().sum() / step
    moved = at[4].abs()[(at[3] != at[4]) | (at[0] != at[4])]
    return fine, 4 * ((coarse - fine).abs() + kink) + 2.0**-19 * moved.sum() / step


def corrected(gradient: Any, weighted: Any, x: Any) -> Any:
    places = torch.ones(x.shape).nonzero().tolist()
    tried = [tuple(i) for i in places[:: len(places) // ELEMENTS_TRIED + 1]]
    found = [slope_and_doubt(weighted, x, index) for index in tried]
    usual = sorted(doubt for _, doubt in found)[len(found) // 2] if found else 0
    gradient = gradient.clone(memory_format=torch.contiguous_format)
    for index, (slope, doubt) in zip(tried, found):
        if abs(gradient[index] - slope) > max(doubt, usual, 1e-3 * max(1, abs(slope))):
            gradient[index] = slope
    if hole.in_worker:
        if not usual <= 0.25 * max([1, *(abs(slope) for slope, _ in found)]):
            unjudged.add("the operator is not smooth there")
    return gradient


class Differenced(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: Any, *operands: Any) -> Any:
        ctx.call = call
        ctx.leaves = [x.detach().clone().requires_grad_() for x in operands]
        with torch.enable_grad():
            ctx.results = call(*ctx.leaves)
        results = [y.detach().clone() for y in ctx.results]
        ctx.mark_non_differentiable(
            *(y for y, z in zip(results, ctx.results) if not z.requires_grad)
        )
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *tangents: Any) -> Any:
        roots = [i for i, y in enumerate(ctx.results) if y.requires_grad]
        ys, ts = [ctx.results[i] for i in roots], [tangents[i] for i in roots]
        own = torch.autograd.grad(ys, ctx.leaves, ts, retain_graph=True, allow_unused=True)
        xs = [x.detach().clone() for x in ctx.leaves]

        def weighted() -> Any:
            results = ctx.call(*xs)
            return torch.cat([(results[i].double() * tangents[i]).flatten() for i in roots])

        if hole.in_worker:
            if any(g is None for g in own):
                unjudged.add("the backward gives None for an operand")
        return None, *(g if g is None else corrected(g, weighted, x) for g, x in zip(own, xs))


def checked(op: Any, given: Any) -> Any:
    leaves, structure = tree_flatten(given)
    places = [i for i, x in enumerate(leaves) if getattr(x, "requires_grad", False)]
    if not places or not torch.is_grad_enabled() or any(x.alias_info for x in op._schema.arguments):
        return op(**given)
    results, outline = tree_flatten(op(**given))
    tensors = [x for x in [*leaves, *results] if getattr(x, "requires_grad", False)]
    if any(x.dtype not in (torch.float32, torch.float64) for x in tensors):
        if hole.in_worker:
            unjudged.add("they need float32 or float64")
        return tree_unflatten(results, outline)

    def call(*operands: Any) -> Any:
        changed = dict(zip(places, operands))
        arguments = tree_unflatten([changed.get(i, x) for i, x in enumerate(leaves)], structure)
        return [y for y in tree_flatten(op(**arguments))[0] if torch.is_tensor(y)]

    fresh = iter(Differenced.apply(call, *(leaves[i] for i in places)))
    return tree_unflatten([next(fresh) if torch.is_tensor(y) else y for y in results], outline)
