# mine.dense.default: FakeTensor gives other strides than eager.
# Seen with PyTorch 2.16.0+cu132 on cpu. Exits 1 while the bug is there. (stridefuzz repro 1)
import torch

library = torch.library.Library("mine", "DEF")
library.define("dense(Tensor x) -> Tensor")
library.impl("dense", lambda x: x.contiguous() * 2, "CPU")
library.impl("dense", torch.empty_like, "Meta")


import sys
import traceback

import torch
from torch._subclasses.fake_tensor import FakeTensorMode


def program(x0):
    v0 = torch.ops.mine.dense.default(x0)
    return v0


def make_inputs():
    torch.manual_seed(0)
    x0 = torch.randn(2, 2).permute(1, 0)
    return [(x0,)]


def observe(fn, inputs):
    y = fn(*inputs)
    return y.stride()


if __name__ == "__main__":
    try:
        for inputs, copies in zip(make_inputs(), make_inputs()):
            expected = observe(program, inputs)
            with FakeTensorMode() as mode:
                actual = observe(program, [mode.from_tensor(x) for x in copies])
            print("eager:", expected)
            print("fake: ", actual)
            if actual != expected:
                sys.exit("MISMATCH")
    except Exception:
        traceback.print_exc()
        sys.exit(125)  # another failure: git bisect skips this build
