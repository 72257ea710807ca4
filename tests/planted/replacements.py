"""What the other files here put in place of operators. Each of those is for --import."""

import torch

aten = torch.ops.aten


def fail(x):
    raise ZeroDivisionError("planted")


WRONG = {
    aten.tanh.default: lambda x: x.tanh() * 1.01,
    aten.sin_.default: lambda x: x,
    aten.erf.default: lambda x: x.contiguous().erf(),
    aten.asinh.default: fail,
    # Only gradients are wrong: above autograd by the first, and below it by the second.
    aten.softplus.default: lambda x, *_: x.exp().log1p() + 0.01 * (x - x.detach()),
    aten.softplus_backward.default: lambda g, x, *_: g * x.sigmoid() * 1.01,
}
# These differ from eager too, and are as right as eager is.
AS_RIGHT = {
    aten.argmax.default: lambda x: x.numel() - 1 - x.flatten().flip(0).argmax(),
    aten.bernoulli.default: lambda x: 1 - (1 - x).clamp(0, 1).bernoulli(),
    aten.index_put.default: lambda x, i, v: x.index_put([i[0].flip(0)], v.flip(0)),
    aten.log_sigmoid_forward.default: lambda x: (x.sigmoid().log(), x.new_zeros(0)),
}
REPLACED = WRONG | AS_RIGHT
