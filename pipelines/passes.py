"""Inductor up to its last graph pass, reinplacing included. The graph then runs in eager."""

from typing import Any
from unittest import mock

import holes as hole
import torch

if hole.inquiry:
    from stridefuzz._worker.serving import environment

    def why_unavailable() -> str:
        return environment.why_older_than(2, 8)


def after_passes(module: Any, inputs: Any, **options: Any) -> Any:
    from torch._functorch._aot_autograd.utils import make_boxed_func
    from torch._inductor import compile_fx, pattern_matcher
    from torch._inductor.fx_passes.post_grad import view_to_reshape
    from torch._inductor.virtualized import V

    view_to_reshape(module)
    with torch.no_grad():
        mode = compile_fx.fake_tensor_prop(module, inputs)
    # Such a pattern leaves a node that only Inductor's lowering can run.
    with V.set_fake_mode(mode), mock.patch.object(pattern_matcher.LoweringPatternEntry, "apply"):
        compile_fx._recursive_post_grad_passes(module, options.get("is_inference", False))
    module.recompile()
    return make_boxed_func(module.forward)


def passes_then_eager(module: Any, inputs: Any, options: Any = None) -> Any:
    from torch._inductor.compile_fx import compile_fx

    with torch._functorch.config.patch(enable_autograd_cache=False):
        return compile_fx(module, inputs, after_passes, options)
