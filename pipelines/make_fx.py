"""A graph that make_fx records with symbolic sizes. graph.py runs it."""

from typing import Any

import holes as hole
from torch.fx.experimental.proxy_tensor import make_fx


def trace(inputs: Any) -> Any:
    if hole.is_case_file:
        return make_fx(hole.program, **hole.keywords, _allow_non_fake_inputs=True)(*inputs)
    else:
        return make_fx(hole.program, **hole.keywords)(*inputs)
