# aten._softmax.out: eager on contiguous operands gives other values than eager.
# Seen with PyTorch 2.16.0+cu132 on cpu. Exits 1 while the bug is there. (stridefuzz repro 1) Finding: _softmax.out-value-strided
import sys
import traceback

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten
from torch.utils._pytree import tree_map_only


def program(x0, x1):
    v0 = torch.ops.aten._softmax.out(x0, 0, False, out=x1)
    return v0


def make_inputs():
    torch.manual_seed(0)
    x0 = torch.randn(2, 2)
    x1 = torch.randn(2, 2).permute(1, 0)
    return [(x0, x1)]


def contiguous(x):
    return x.clone(memory_format=torch.contiguous_format)


class Contiguous(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op is not torch.ops.aten._softmax.out:
            return op(*args, **(kwargs or {}))
        a, k = tree_map_only(torch.Tensor, contiguous, (args, kwargs or {}))
        result = op(*args, **(kwargs or {}))  # Later views depend on its layout.
        for x, y in zip(tree_flatten(result)[0], tree_flatten(op(*a, **k))[0]):
            is_writable = torch.is_tensor(x) and torch._debug_has_internal_overlap(x) != 1
            if is_writable and torch.is_tensor(y) and x.shape == y.shape:
                x.copy_(y)
        return result


def observe(fn, inputs):
    y = fn(*inputs)
    return inputs[1]


def widened(x):
    if not torch.is_tensor(x):
        return x
    is_inexact = x.is_floating_point() or x.is_complex()
    dtype = torch.promote_types(x.dtype, torch.float64) if is_inexact else x.dtype
    return x.to(dtype, copy=True, memory_format=torch.contiguous_format)


def in_float64(inputs):
    return observe(program, list(map(widened, inputs)))


def differ(actual, expected, baseline):
    try:
        torch.testing.assert_close(actual, expected, equal_nan=True)
        return False
    except AssertionError as error:
        print(error)
    # Whichever side is nearer to float64 shows how much of that rounding explains.
    errors = [float((y - baseline).abs().nan_to_num(0, 0).max()) for y in (actual, expected)]
    rounding = max(1e-4, 8 * torch.finfo(expected.dtype).eps)
    return not torch.allclose(actual, expected, rounding, rounding + 8 * min(errors), True)


if __name__ == "__main__":
    try:
        for inputs, copies in zip(make_inputs(), make_inputs()):
            baseline = in_float64(inputs)
            expected = observe(program, inputs)
            with Contiguous():
                actual = observe(program, copies)
            print("eager:   ", expected)
            print("relayout:", actual)
            print("float64:", baseline)
            if differ(actual, expected, baseline):
                sys.exit("MISMATCH")
    except Exception:
        traceback.print_exc()
        sys.exit(125)  # another failure: git bisect skips this build
