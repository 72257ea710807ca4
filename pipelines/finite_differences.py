"""Eager, with central differences of the whole program in float64 for its backward."""

from typing import Any

import holes as hole
import torch


def weighted_sum(inputs: Any, tangents: Any) -> Any:
    results = hole.program(*(x.clone() if torch.is_tensor(x) else x for x in inputs))
    pairs = zip(results if isinstance(results, tuple) else [results], tangents)
    return sum((y * t).sum() for y, t in pairs if torch.is_tensor(y) and y.is_floating_point())


class FiniteDifferences(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        ctx.inputs = inputs
        return hole.program(*(x.clone() if torch.is_tensor(x) else x for x in inputs))

    @staticmethod
    def backward(ctx: Any, *tangents: Any) -> Any:
        are_floats = [torch.is_tensor(x) and x.is_floating_point() for x in ctx.inputs]
        xs = [x.double().contiguous().clone() if y else x for x, y in zip(ctx.inputs, are_floats)]
        gradients: Any = [
            torch.zeros_like(x) if y else None for x, y in zip(xs, ctx.needs_input_grad)
        ]
        for x, gradient in zip(xs, gradients):
            for i in range(0 if gradient is None else x.numel()):
                sums = []
                for step in (1e-6, -2e-6, 1e-6):
                    x.view(-1)[i] += step
                    sums.append(weighted_sum(xs, tangents))
                gradient.view(-1)[i] = (sums[0] - sums[1]) / 2e-6
        return tuple(gradients)


def run(observe: Any, program: Any, inputs: Any) -> Any:
    return observe(FiniteDifferences.apply, hole.inputs)
