# aten.roll.default: torch.compile with inductor raises an error where eager runs, on a view of the result, which eager allows.
# Seen with PyTorch 2.16.0+cu132 on cpu. Exits 1 while the bug is there. (stridefuzz repro 1)
import sys
import traceback

import torch


def program(x0):
    v0 = torch.ops.aten.roll.default(x0, [1], [0])
    v1 = torch.ops.aten.permute.default(v0, [0, 2, 3, 1])
    v2 = torch.ops.aten.view.default(v1, [-1])
    return v2


def make_inputs():
    torch.manual_seed(0)
    x0 = torch.randn(2, 2, 2, 2).clone(memory_format=torch.channels_last)
    return [(x0,)]


traced = torch.compile(program)


def observe(fn, inputs):
    fn(*inputs)
    return "runs"


if __name__ == "__main__":
    try:
        for inputs in make_inputs():
            expected = observe(program, inputs)
            try:
                actual = observe(traced, inputs)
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
