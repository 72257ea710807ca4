"""A wrong pattern that no random chain would spell, with none of PyTorch's. For --import."""

import gc

import torch
from torch._inductor.fx_passes import joint_graph, post_grad, pre_grad
from torch._inductor.pattern_matcher import (
    Arg,
    CallFunction,
    PatternMatcherPass,
    register_graph_pattern,
)

aten = torch.ops.aten
for stage in (pre_grad, joint_graph, post_grad):
    stage.lazy_init = lambda *_, **__: None
for patterns in [x for x in gc.get_objects() if type(x) is PatternMatcherPass]:
    patterns.patterns.clear()


def chain(*ops):
    return CallFunction(ops[0], chain(*ops[1:])) if ops else Arg()


@register_graph_pattern(
    chain(aten.cosh, aten.atan, aten.sinh), pass_dict=post_grad.pass_patterns[1]
)
def three_in_a_row(match, x):
    match.replace_by_example(torch.cosh, [x])


@register_graph_pattern(chain(aten.erf), lambda _: False, pass_dict=post_grad.pass_patterns[1])
def never_wanted(match, x):
    raise AssertionError
