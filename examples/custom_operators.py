"""Four custom operators with a common bug each, and one contiguous example for all.

stridefuzz check examples/custom_operators.py --pipeline fake,relayout,aot_eager
python examples/custom_operators.py    # what torch.library.opcheck says of that example
"""

import torch
from torch import Tensor


def flat(x: Tensor) -> Tensor:
    """What a kernel sees that takes a pointer and no strides."""
    return x.as_strided([x.numel()], [1])


@torch.library.custom_op("example::wrong_fake", mutates_args=())
def wrong_fake(x: Tensor) -> Tensor:
    return x.contiguous() * 2  # The fake kernel says that the result follows x.


@torch.library.custom_op("example::assumes_contiguous", mutates_args=())
def assumes_contiguous(x: Tensor) -> Tensor:
    result = torch.empty_like(x)
    return result.copy_(flat(x.clone()).view(x.shape) * 2)


@torch.library.custom_op("example::writes_in_secret", mutates_args=())
def writes_in_secret(x: Tensor) -> Tensor:
    return torch.empty_like(x).copy_(x.data.mul_(2))


@torch.library.custom_op("example::wrong_backward", mutates_args=())
def wrong_backward(x: Tensor) -> Tensor:
    return torch.empty_like(x).copy_(x * 2)


wrong_backward.register_autograd(lambda ctx, tangent: flat(tangent * 2).view(tangent.shape))
OPERATORS = [wrong_fake, assumes_contiguous, writes_in_secret, wrong_backward]
for operator in OPERATORS:
    operator.register_fake(torch.empty_like)


def program(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> list[Tensor]:
    return [operator(x) for operator, x in zip(OPERATORS, (a, b, c, d))]


def make_inputs() -> list[tuple[Tensor, ...]]:
    torch.manual_seed(0)
    return [tuple(torch.randn(3, 4, requires_grad=op is wrong_backward) for op in OPERATORS)]


if __name__ == "__main__":
    for operator, x in zip(OPERATORS, make_inputs()[0]):
        results = torch.library.opcheck(operator, (x,), raise_exception=False)
        print(
            operator, [name for name, result in results.items() if result != "SUCCESS"] or "passes"
        )
