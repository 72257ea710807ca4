import torch
from replacements import REPLACED
from torch.overrides import TorchFunctionMode


class Replacing(TorchFunctionMode):
    def __torch_function__(self, op, types, args=(), kwargs=None):
        return REPLACED.get(op, op)(*args, **(kwargs or {}))


def functionalize(program, real=torch.func.functionalize):
    def replaced(*inputs):
        with Replacing():
            return program(*inputs)

    return real(replaced)


torch.func.functionalize = functionalize
