"""Operators that are right, though awkward, in the namespace good; and one fault each in bad."""

from typing import Optional, Sequence

import torch
from torch import Tensor

import stridefuzz

op = torch.library.custom_op


def flat(x):
    return x.as_strided([x.numel()], [1])


@op("good::scale", mutates_args=())
def scale(x: Tensor, factor: float, bias: Optional[Tensor] = None) -> Tensor:
    y = x * factor
    return (y if bias is None else y + bias).contiguous()


@scale.register_fake
def _(x, factor, bias=None):
    y = x * factor
    return (y if bias is None else y + bias).contiguous()


@op("good::act", mutates_args=())
def act(x: Tensor, kind: str) -> Tensor:
    if not x.is_floating_point():
        raise TypeError("floats only")
    if kind == "relu":
        return x.relu().contiguous()
    if kind == "abs":
        return x.abs().contiguous()
    if kind == "floor":
        return x.floor().contiguous()
    if kind == "tanh":
        return x.tanh().contiguous()
    raise ValueError("unknown kind")


act.register_fake(lambda x, kind: x.new_empty(x.shape))


def act_bw(ctx, g):
    (x,) = ctx.saved_tensors
    return g * {"relu": x > 0, "abs": x.sign(), "floor": 0, "tanh": 1 - x.tanh() ** 2}[
        ctx.kind
    ], None


def act_ctx(ctx, inputs, output):
    ctx.save_for_backward(inputs[0])
    ctx.kind = inputs[1]


act.register_autograd(act_bw, setup_context=act_ctx)


@op("good::norm", mutates_args=())
def norm(x: Tensor, w: Tensor, eps: float = 1e-5) -> tuple[Tensor, Tensor]:
    assert (
        x.is_floating_point()
        and x.dtype == w.dtype
        and x.dim() > 0
        and w.shape == x.shape[-1:]
        and eps > 0
    )
    r = (x.float().pow(2).mean(-1, keepdim=True) + eps).rsqrt()
    return (x * r * w).to(x.dtype).contiguous(), r.contiguous()


norm.register_fake(
    lambda x, w, eps=1e-5: (
        x.new_empty(x.shape),
        x.new_empty((*x.shape[:-1], 1), dtype=torch.float32),
    )
)


def norm_bw(ctx, g, gr):
    x, w = ctx.saved_tensors
    r = (x.float().pow(2).mean(-1, keepdim=True) + ctx.eps).rsqrt()
    dr = (g * x * w).sum(-1, keepdim=True) + gr
    return (
        (g * r * w - dr * r**3 * x / x.shape[-1]).to(x.dtype),
        (g * x * r).sum_to_size(w.shape).to(w.dtype),
        None,
    )


def norm_ctx(ctx, inputs, output):
    ctx.save_for_backward(*inputs[:2])
    ctx.eps = inputs[2]


norm.register_autograd(norm_bw, setup_context=norm_ctx)
stridefuzz.register_operator(
    norm,
    reference=lambda x, w, eps: (
        torch.nn.functional.rms_norm(x, w.shape, w, eps),
        (x.float().square().mean(-1, True) + eps).rsqrt(),
    ),
)


@op("good::axpy_", mutates_args=["y"])
def axpy(x: Tensor, y: Tensor, a: float) -> None:
    y.add_(x * a)


@op("good::sum_all", mutates_args=())
def sum_all(xs: Sequence[Tensor], dims: Sequence[int]) -> list[Tensor]:
    return [x.sum(list(dims)).contiguous() for x in xs]


sum_all.register_fake(lambda xs, dims: [x.sum(list(dims)).contiguous() for x in xs])


@op("good::gemm", mutates_args=())
def gemm(a: Tensor, b: Tensor) -> Tensor:
    assert (
        a.dim() == b.dim() == 2
        and a.dtype == b.dtype == torch.float16
        and a.is_contiguous()
        and b.t().is_contiguous()
        and a.size(1) % 8 == 0
    )
    return a @ b


gemm.register_fake(lambda a, b: a.new_empty(a.size(0), b.size(1)))
stridefuzz.register_operator(
    gemm, examples=lambda: [(torch.randn(16, 8).half(), torch.randn(12, 8).half().t())]
)


@op("bad::secret", mutates_args=())
def secret(x: Tensor, y: Tensor) -> Tensor:
    if x.dim() == 3:
        y.data.mul_(2)
    return x.clone(memory_format=torch.contiguous_format)


secret.register_fake(lambda x, y: x.new_empty(x.shape))


@op("bad::overrun", mutates_args=["out"])
def overrun(x: Tensor, out: Tensor) -> None:
    out.copy_(x)
    if (
        out.is_contiguous()
        and out.storage_offset() + out.numel()
        < out.untyped_storage().nbytes() // out.element_size()
    ):
        out.as_strided([out.numel() + 1], [1])[-1] = 0


@op("bad::flatread", mutates_args=())
def flatread(x: Tensor) -> Tensor:
    return flat(x.clone()).view(x.shape) * 2


flatread.register_fake(lambda x: x.new_empty(x.shape, dtype=(x * 2).dtype))


@op("bad::offref", mutates_args=())
def offref(x: Tensor, causal: bool = False) -> Tensor:
    return x.float().softmax(-1).contiguous() * (1.02 if causal else 1)


offref.register_fake(lambda x, causal=False: x.new_empty(x.shape, dtype=torch.float32))
stridefuzz.register_operator("bad::offref", reference=lambda x, causal: x.float().softmax(-1))


@op("bad::never", mutates_args=())
def never(x: Tensor) -> Tensor:
    if x.shape[-1:] != (777,):
        raise ValueError(f"the last size must be 777, not {x.shape}")
    return x.clone()


lib = torch.library.Library("bad", "FRAGMENT")
lib.define("same(Tensor x) -> Tensor")
lib.impl("same", lambda x: x.contiguous().view(x.shape), "CompositeExplicitAutograd")
lib.impl("same", lambda x: x.new_empty(x.shape), "Meta")
