"""A backend with a decomposition table of its own, in which one entry ignores strides.

stridefuzz run --import examples/custom_backend.py --pipeline backend:example --ops flip --out found
"""

import torch
from torch._dynamo.backends.common import aot_autograd


def flip(x: torch.Tensor, dims: list[int]) -> torch.Tensor:
    result = torch.empty_like(x)
    source = x.clone().as_strided(x.shape, torch.empty(x.shape).stride())
    for dim in dims if x.dim() else ():
        source = source.index_select(
            dim, x.size(dim) - 1 - torch.arange(x.size(dim), device=x.device)
        )
    return torch.ops.aten.copy(result, source)


backend = aot_autograd(
    fw_compiler=lambda graph, inputs: graph, decompositions={torch.ops.aten.flip.default: flip}
)
torch._dynamo.register_backend(backend, name="example")
