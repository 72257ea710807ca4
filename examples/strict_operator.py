"""An operator that takes few inputs, with an example and a reference. Its last row is wrong.

stridefuzz run --import examples/strict_operator.py --ops 'example.*' --out found
"""

import torch
from torch import Tensor

import stridefuzz


@torch.library.custom_op("example::row_sums", mutates_args=())
def row_sums(x: Tensor, lengths: Tensor) -> Tensor:
    if x.dim() != 2 or lengths.shape != x.shape[:1] or lengths.dtype != torch.int32:
        raise ValueError("it takes a matrix, and an int32 length for each row")
    sums = x.new_zeros(len(x))
    for row in range(len(x) // 2 * 2):  # As a kernel that takes two rows at a time.
        sums[row] = x[row, : lengths[row]].sum()
    return sums


def reference(x: Tensor, lengths: Tensor) -> Tensor:
    is_inside = torch.arange(x.size(1), device=x.device) < lengths[:, None]
    return x.where(is_inside, x.new_zeros(())).sum(1, dtype=x.dtype)


row_sums.register_fake(lambda x, lengths: x.new_empty(x.size(0)))
stridefuzz.register_operator(
    row_sums,
    examples=[(torch.randn(4, 20), torch.tensor([3, 20, 1, 7], dtype=torch.int32))],
    reference=reference,
)
