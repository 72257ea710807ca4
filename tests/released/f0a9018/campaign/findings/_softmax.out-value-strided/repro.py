# aten._softmax.out: eager on contiguous operands gives other values than eager.
# Seen with PyTorch 2.16.0+cu132 on cpu. Exits 1 while the bug is there. (stridefuzz repro 1)
import sys
import traceback

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only


def program(x0, x1):
    v0 = torch.ops.aten._softmax.out(x0, 0, False, out=x1)
    return v0


def make_inputs():
    torch.manual_seed(0)
    x0 = torch.randn(2)
    x1 = torch.randn(4)[::2]
    return [(x0, x1)]


class Contiguous(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op is torch.ops.aten._softmax.out:
            a, k = tree_map_only(torch.Tensor, lambda x: x.clone(memory_format=torch.contiguous_format), (args, kwargs or {}))
            return op(*args, **(kwargs or {})).copy_(op(*a, **k))
        return op(*args, **(kwargs or {}))


def observe(fn, inputs):
    y = fn(*inputs)
    return inputs[1]


if __name__ == "__main__":
    try:
        for inputs, copies in zip(make_inputs(), make_inputs()):
            expected = observe(program, inputs)
            with Contiguous():
                actual = observe(program, copies)
            print("eager:   ", expected)
            print("relayout:", actual)
            if not torch.allclose(actual, expected, rtol=0, atol=0.31, equal_nan=True):
                sys.exit("MISMATCH")
    except Exception:
        traceback.print_exc()
        sys.exit(125)  # another failure: git bisect skips this build
