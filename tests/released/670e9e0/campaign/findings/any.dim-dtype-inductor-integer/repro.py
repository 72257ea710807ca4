# aten.any.dim: torch.compile with inductor gives another dtype than eager.
# Seen with PyTorch 2.16.0+cu132 on cpu. Exits 1 while the bug is there. (stridefuzz repro 1) Finding: any.dim-dtype-inductor-integer
import sys
import traceback

import torch


def program(x0):
    v0 = x0.any(0)
    return v0


def make_inputs():
    torch.manual_seed(0)
    x0 = torch.randint(0, 5, (2,), dtype=torch.uint8)
    return [(x0,)]


traced = torch.compile(program)


def observe(fn, inputs):
    y = fn(*inputs)
    return y.dtype


if __name__ == "__main__":
    try:
        for inputs in make_inputs():
            expected = observe(program, inputs)
            actual = observe(traced, inputs)
            print("eager:   ", expected)
            print("inductor:", actual)
            if actual != expected:
                sys.exit("MISMATCH")
    except Exception:
        traceback.print_exc()
        sys.exit(125)  # another failure: git bisect skips this build
