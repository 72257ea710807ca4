# mine.dense.default: torch.compile with inductor raises an error where eager runs, on a view of the result, which eager allows.
# Seen with PyTorch 2.16.0+cu132 on cpu. Exits 1 while the bug is there. (stridefuzz repro 1)
import torch

library = torch.library.Library("mine", "DEF")
library.define("dense(Tensor x) -> Tensor")
library.impl("dense", lambda x: x.contiguous() * 2, "CPU")
library.impl("dense", torch.empty_like, "Meta")


import sys
import traceback

import torch


def program(x0):
    v0 = torch.ops.mine.dense.default(x0)
    v1 = torch.ops.aten.view.default(v0, [-1])
    return v1


def make_inputs():
    torch.manual_seed(0)
    x0 = torch.randn(2, 2).permute(1, 0)
    return [(x0,)]


traced = torch.compile(program)


def observe(fn, inputs):
    fn(*inputs)
    return "runs"


if __name__ == "__main__":
    try:
        for inputs, copies in zip(make_inputs(), make_inputs()):
            expected = observe(program, inputs)
            try:
                actual = observe(traced, copies)
            except Exception as error:
                traceback.print_exc()
                actual = f"raises {type(error).__name__}"
            print("eager:   ", expected)
            print("inductor:", actual)
            if actual != expected:
                sys.exit("MISMATCH")
    except Exception:
        traceback.print_exc()
        sys.exit(125)  # another failure: git bisect skips this build
