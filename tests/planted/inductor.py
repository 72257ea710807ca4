"""Bugs in Inductor, one for each of its parts. For --import."""

import torch
from torch._inductor import config, lowering
from torch._inductor.codegen.triton import TritonKernelOverrides
from torch._inductor.fx_passes.post_grad import pass_patterns
from torch._inductor.pattern_matcher import Arg, CallFunction, register_graph_pattern

aten = torch.ops.aten
real_atan = lowering.lowerings[aten.atan.default]


@register_graph_pattern(
    CallFunction(aten.sinh.default, CallFunction(aten.asinh.default, Arg())),
    pass_dict=pass_patterns[1],
)
def wrongly_cancelled(match, x):
    match.replace_by_example(lambda y: y * 1.5, [x])


# Its graph is wrong in eager, and right once it is lowered.
@register_graph_pattern(CallFunction(aten.tan.default, Arg()), pass_dict=pass_patterns[1])
def mended_by_the_lowering(match, x):
    match.output_node().target = aten.asin.default


lowering.lowerings[aten.asin.default] = lowering.lowerings[aten.tan.default]


def atan(x):
    return lowering.lowerings[aten.neg.default](x) if config.aggressive_fusion else real_atan(x)


lowering.lowerings[aten.atan.default] = atan


# The backward of acos has rsqrt. A simulated GPU cannot hold a real tensor.
lowering.lowerings[aten.rsqrt.default] = lambda x: torch.zeros((), device=x.get_device())

for name, code in {
    "erf": "libdevice.tanh({x})",
    # It is wrong only in a second block.
    "cosh": "libdevice.cosh({x}) + tl.program_id(0)",
    "expm1": "libdevice.expm1({x}) + tl.load(in_ptr0 + 100000)",
    # Triton's compiler has no log1p for halves.
    "log1p": "libdevice.log1p(({x}).to(tl.float16)).to(tl.float32)",
    # And the other way round.
    "acosh": "tl.inline_asm_elementwise('mov.b32 $0, $1;', '=r,r', [libdevice.acosh({x})], "
    "tl.float32, True, 1)",
}.items():
    setattr(TritonKernelOverrides, name, staticmethod(lambda x, code=code: code.format(x=x)))
