"""Has AOT Autograd and the joint passes see a GPU's tensors too, for the option simulator.early.

So CUDA's own decompositions and patterns apply, such as the padding of matrix products.
"""

import functools
from typing import Any, List, Sequence

import torch
from torch._functorch import aot_autograd
from torch._inductor import config
from torch._inductor.fx_passes import pad_mm
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_leaves

from .basics import SimulatorLimit, patched
from .device import GPU, absent_gpu, constant


def layouts_in(values: Sequence[Any]) -> List[Any]:
    tensors = [x for x in values if isinstance(x, torch.Tensor)]
    return [(x.dtype, [y for n, y in zip(x.shape, x.stride()) if n > 1]) for x in tensors]


def can_move_early(module: Any, inputs: Sequence[Any]) -> bool:
    """Autocast and random numbers follow other rules on a GPU than in eager on the CPU.

    Autograd's engine asks CUDA's driver about the device, so no backward can be traced.
    """
    values = tree_leaves([x.meta.get("example_value") for x in module.graph.nodes])
    return not (
        config.fallback_random
        or (torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in inputs))
        or torch.is_autocast_enabled("cpu")
        or torch.fx.experimental.symbolic_shapes.has_free_symbols(
            [x for x in values if isinstance(x, (torch.Tensor, torch.SymInt, torch.SymFloat))]
        )
        or any(type(x) not in (torch.Tensor, torch.nn.Parameter) for x in inputs)
        or any(
            x.op == "get_attr" or x.target is torch.amp.autocast_mode._enter_autocast
            for x in module.graph.nodes
        )
    )


def name_gpu_in(module: Any) -> None:
    def renamed(x: Any) -> Any:
        return GPU if isinstance(x, torch.device) or (isinstance(x, str) and x == "cpu") else x

    for node in module.graph.nodes:
        node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), renamed)
        is_factory = node.op == "call_function" and not node.all_input_nodes
        if is_factory and isinstance(node.meta.get("example_value"), torch.Tensor):
            node.update_kwarg("device", GPU)
    module.recompile()


def compiled_early(compile: Any, module: Any, inputs: Sequence[Any]) -> Any:
    results = module.graph.output_node().args[0]
    expected = layouts_in([x.meta["example_value"] for x in results])
    usual = aot_autograd.process_inputs  # type: ignore[attr-defined]

    def process_inputs(*arguments: Any, **keywords: Any) -> Any:
        fakes = usual(*arguments, **keywords)
        for x in tree_leaves(fakes):
            for fake in (x, x._base) if isinstance(x, FakeTensor) else ():
                if isinstance(fake, FakeTensor):
                    fake.fake_device = GPU
        return fakes

    name_gpu_in(module)
    present = dict.fromkeys(["has_triton", "has_triton_for_device"], constant(True))
    changes = {**absent_gpu(), aot_autograd: {"process_inputs": process_inputs}}
    folds_nothing = config.patch(joint_graph_constant_folding=False)  # It computes on the GPU.
    try:
        with patched(changes), patched({pad_mm: present}, [pad_mm]), folds_nothing:
            compiled = compile(module, inputs)
    except Exception as error:
        raise SimulatorLimit(f"it cannot be traced for a GPU that is absent: {error}") from None

    @functools.wraps(compiled)
    def run(*given: Any) -> Any:
        found = compiled(*given)
        if layouts_in(found) != expected:
            raise SimulatorLimit("a result has another dtype or layout on a GPU than on the CPU")
        return found

    return run
