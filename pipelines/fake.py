"""Fake tensors, which have sizes and strides but no values."""

from typing import Any

import holes as hole
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

if hole.in_worker:

    def has_rule(op: Any) -> Any:
        if hole.dynamic:
            return True
        else:
            return not op.is_view  # With static sizes, a view runs eager's own code.


if hole.is_short:

    def run(observe: Any, program: Any, inputs: Any) -> Any:
        if hole.dynamic:
            mode = FakeTensorMode(shape_env=ShapeEnv())
            with enable_python_dispatcher():
                return observe(lambda *xs: program(*map(mode.from_tensor, xs)), hole.inputs)
        else:
            with FakeTensorMode():
                return observe(program, hole.inputs)

else:

    def run(observe: Any, program: Any, inputs: Any) -> Any:
        if hole.dynamic:
            mode = FakeTensorMode(shape_env=ShapeEnv())
        else:
            mode = FakeTensorMode()
        if hole.in_worker:
            if isinstance(mode, FakeTensorMode):  # The one in C++ has no cache.
                mode.cache_enabled = False  # A repro's is empty too, and filling it takes long.
        if hole.is_case_file:
            mode.allow_non_fake_inputs = True
            fakes = [mode.from_tensor(x) if torch.is_tensor(x) else x for x in hole.inputs]
        else:
            fakes = [mode.from_tensor(x) for x in hole.inputs]
        if hole.dynamic:
            with mode, enable_python_dispatcher():
                return observe(program, fakes)
        else:
            with mode:
                return observe(program, fakes)
