"""torch.compile, with as few options as will do, since that is the call that users make.

A case file gets the default in place of dynamic=True: a second shape makes a size symbolic.
"""

import platform
from typing import Any

import holes as hole
import torch

if hole.captures:
    torch._dynamo.config.capture_scalar_outputs = True
    torch._dynamo.config.capture_dynamic_output_shape_ops = True
if hole.keeps_eagers_random_numbers:
    from torch._inductor import config as inductor_config

    inductor_config.fallback_random = True
if hole.freezes:
    from torch._inductor import config as inductor_config

    inductor_config.freezing = True  # Dynamo reads it too, so an option is not enough
    torch.set_grad_enabled(False)
if hole.inquiry:

    def why_unavailable() -> str:
        if not torch._dynamo.eval_frame.is_dynamo_supported():
            return f"its torch.compile does not run on Python {platform.python_version()}"
        backends = torch._dynamo.list_backends(())
        return "" if hole.backend in backends else f"torch.compile has only {', '.join(backends)}"

elif hole.has_weights:

    class WithWeights(torch.nn.Module):
        def __init__(self, inputs: Any) -> None:
            super().__init__()
            for i in hole.weights:
                self.register_parameter(f"x{i}", torch.nn.Parameter(inputs[i], False))

        def forward(self, *inputs: Any) -> Any:
            return hole.program(*[getattr(self, f"x{i}", x) for i, x in enumerate(inputs)])

    def traced(*inputs: Any) -> Any:
        return torch.compile(WithWeights(inputs), **hole.keywords)(*inputs)

elif hole.marks_sizes:
    compiled = torch.compile(hole.program, **hole.keywords)

    def traced(*inputs: Any) -> Any:
        for number, dim in hole.varying_sizes:
            torch._dynamo.maybe_mark_dynamic(inputs[number], dim)
        return compiled(*inputs)

elif hole.dynamic and not hole.is_case_file:
    traced = torch.compile(hole.program, **hole.keywords, dynamic=True)
elif not hole.dynamic and not hole.one_binding:
    traced = torch.compile(hole.program, **hole.keywords, dynamic=False)
else:
    traced = torch.compile(hole.program, **hole.keywords)


def run(observe: Any, program: Any, inputs: Any) -> Any:
    if hole.has_aot_options and hole.guards:
        with torch._functorch.config.patch(hole.aot_options), hole.guarded_buffers():
            return observe(traced, hole.inputs)
    elif hole.guards:
        with hole.guarded_buffers():
            return observe(traced, hole.inputs)
    elif hole.has_aot_options:
        with torch._functorch.config.patch(hole.aot_options):
            return observe(traced, hole.inputs)
    else:
        return observe(traced, hole.inputs)
