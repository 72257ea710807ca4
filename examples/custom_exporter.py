"""An exporter to NumPy that knows a few operators. Its subtraction forgets `alpha`.

stridefuzz run --import examples/custom_exporter.py --pipeline exporter:numpy \\
    --profile examples/custom_exporter.profile --out found
"""

from typing import Any, Callable

import numpy
import torch

import stridefuzz

aten = torch.ops.aten
KERNELS: dict[Any, Callable[..., Any]] = {
    aten.add.Tensor: lambda x, y, alpha=1: x + alpha * y,
    aten.sub.Tensor: lambda x, y, alpha=1: x - y,
    aten.tanh.default: numpy.tanh,
}


class NoKernel(NotImplementedError):
    pass


class Runtime(torch.fx.Interpreter):
    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target not in KERNELS:
            raise NoKernel(target)
        return numpy.asarray(KERNELS[target](*args, **kwargs))


def to_numpy(exported: torch.export.ExportedProgram) -> Callable[..., Any]:
    return lambda *inputs: Runtime(exported.graph_module).run(*(x.numpy() for x in inputs))


stridefuzz.register_exporter("numpy", to_numpy)
