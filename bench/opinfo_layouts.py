"""Lists the OpInfo entries whose own samples, given four layouts, have mispredicted strides.

Run it with the interpreter to be measured, which needs `expecttest` and `numpy`. Each line holds an
entry's name, then the dispatcher calls that it makes.
"""

from __future__ import annotations

import contextlib
import itertools
import warnings
from typing import Any, Callable

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

SAMPLES_PER_ENTRY = 12


def in_order(x: Tensor, order: list[int]) -> Tensor:
    return x.permute(order).contiguous().permute([order.index(d) for d in range(x.dim())])


LAYOUTS: list[Callable[[Tensor], Tensor]] = [
    lambda x: x,
    lambda x: in_order(x, list(reversed(range(x.dim())))),
    lambda x: in_order(x, [0, *range(2, x.dim()), 1]) if x.dim() > 2 else x,
    lambda x: torch.stack([x, x], -1)[..., 0],
]


class Calls(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not op.is_view:
            self.names.add(op.overloadpacket.__name__)
        return op(*args, **(kwargs or {}))


def strides(result: Any) -> list[list[int]]:
    return [
        [step for size, step in zip(x.shape, x.stride()) if size > 1 and x.numel()]
        for x in tree_leaves(result)
        if isinstance(x, Tensor)
    ]


def calls_if_mispredicted(entry: Any, sample: Any, layout: Callable[[Tensor], Tensor]) -> set[str]:
    operands = ((sample.input, *sample.args), sample.kwargs)
    args, kwargs = tree_map_only(Tensor, layout, operands)
    with FakeTensorMode() as mode:
        fake_args, fake_kwargs = tree_map_only(Tensor, mode.from_tensor, (args, kwargs))
        predicted = strides(entry.op(*fake_args, **fake_kwargs))
    with Calls() as calls:
        entry.op(*args, **kwargs)
    return calls.names if strides(entry.op(*args, **kwargs)) != predicted else set()


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for entry in op_db:
        if torch.float32 not in entry.supported_dtypes("cpu"):
            continue
        calls: set[str] = set()
        samples = itertools.islice(entry.sample_inputs("cpu", torch.float32), SAMPLES_PER_ENTRY)
        for sample, layout in itertools.product(samples, LAYOUTS):
            with contextlib.suppress(Exception):  # Unsupported by fake tensors, or in that layout.
                calls = calls or calls_if_mispredicted(entry, sample, layout)
        if calls:
            print(entry.full_name, *sorted(calls), flush=True)


if __name__ == "__main__":
    main()
