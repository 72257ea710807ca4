"""Eager, on contiguous copies of the inputs and of the gradients that come in."""

from typing import Any

import holes as hole
import torch

if hole.is_short and not hole.backward:

    def run(observe: Any, program: Any, inputs: Any) -> Any:
        return observe(lambda *xs: program(*(x.contiguous() for x in xs)), hole.inputs)

elif hole.is_short and hole.one_output:

    def on_contiguous_tensors(*inputs: Any) -> Any:
        y = hole.program(*(x.contiguous() for x in inputs))
        y.register_hook(torch.Tensor.contiguous)
        return y

    def run(observe: Any, program: Any, inputs: Any) -> Any:
        return observe(on_contiguous_tensors, hole.inputs)

else:

    def dense(x: Any) -> Any:
        return x.clone(memory_format=torch.contiguous_format) if torch.is_tensor(x) else x

    def on_contiguous_tensors(*inputs: Any) -> Any:
        results = hole.program(*map(dense, inputs))
        for y in results if isinstance(results, tuple) else [results]:
            if torch.is_tensor(y) and y.requires_grad:
                y.register_hook(dense)
        return results

    def run(observe: Any, program: Any, inputs: Any) -> Any:
        return observe(on_contiguous_tensors, hole.inputs)
