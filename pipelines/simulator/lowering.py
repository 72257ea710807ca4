"""Has Inductor lower each of AOT Autograd's graphs for an H100, and runs the result on the CPU.

Dynamo sees CPU tensors, and so by default do AOT Autograd and the joint passes. From the post-grad
passes on, Inductor sees cuda:0.
"""

import functools
import inspect
import time
from typing import Any, Dict, List, Sequence

import torch
from torch._inductor import compile_fx, config, ir
from torch._inductor.codegen.simd import SIMDScheduling
from torch._inductor.graph import GraphLowering
from torch._inductor.runtime.hints import ReductionHint
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from torch._inductor.virtualized import V
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map

from .basics import Settings, SimulatorLimit, patched
from .device import GPU, absent_gpu, constant
from .early import can_move_early, compiled_early
from .launch import configuration, launch

SECONDS_FOR_A_GRAPH = 10
SPLITTABLE = ("sum", "prod", "max", "min", "any", "scan", "welford_reduce")
# Inductor refuses to lower these for a GPU, as it never meets them there.
DECOMPOSED_ON_GPU = (torch.ops.aten.bernoulli.p, torch.ops.aten.bernoulli_.float)


def as_predicted(x: Any, sizes: Sequence[int], strides: Sequence[int]) -> Any:
    """The CPU's kernel stands in for the GPU's, whose layout only a GPU can show."""
    if x.shape != tuple(sizes):
        raise SimulatorLimit("an operator gives other sizes on the CPU than on a GPU")
    if x.numel() == 0 or all(n == 1 or a == b for n, a, b in zip(sizes, x.stride(), strides)):
        return x
    return unwritten(sizes, strides, x.dtype).copy_(x)


def restride_result(call: Any, wrapper: Any) -> None:
    if not torch.fx.experimental.symbolic_shapes.has_free_unbacked_symbols(call.get_size()):
        name, spell = call.get_name(), wrapper.codegen_python_shape_tuple
        layout = f"{spell(call.get_size())}, {spell(call.get_stride())}"
        wrapper.writeline(f"{name} = as_predicted({name}, {layout})")


def unwritten(sizes: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
    """Memory that no kernel writes shows as NaN, or -1."""
    x = torch.empty_strided(sizes, strides, dtype=dtype)
    storage: Any = x.untyped_storage()
    storage.fill_(1 if dtype == torch.bool else 255)
    return x


def spelled_strides(value: Any) -> List[str]:
    """Comparing symbolic strides as numbers would add guards."""
    return [str(x.stride()) for x in tree_leaves(value) if isinstance(x, torch.Tensor)]


def while_lowering(settings: Settings) -> Any:
    usual_splits = ir.Reduction.num_splits
    usual_module = GraphLowering.compile_to_module
    usual_propagation = compile_fx.fake_tensor_prop

    def fake_tensor_prop(module: Any, *arguments: Any, **keywords: Any) -> Any:
        """Results keep the CPU's layouts, as eager's do. A GPU's differ, in FFTs for one."""
        cpus = {x: x.meta["val"] for x in module.graph.nodes if "val" in x.meta}
        mode = usual_propagation(module, *arguments, **keywords)
        for node, value in cpus.items():
            # The others are left new, since only those tell the passes what shares storage.
            if spelled_strides(value) != spelled_strides(node.meta.get("val")):
                node.meta["val"] = value
        return mode

    def compile_to_module(graph: Any) -> Any:
        wrapper = usual_module(graph)
        vars(wrapper).update(
            as_predicted=as_predicted,
            device=constant(torch.device("cpu")),
            empty_strided_cuda=unwritten,
            get_raw_stream=constant(0),
        )
        return wrapper

    def precompile(kernel: Any, *_: Any, **__: Any) -> None:
        if settings.compile:
            kernel._precompile_config(configuration(kernel, settings))

    def num_splits(*arguments: Any, **keywords: Any) -> Any:
        hint, parts = usual_splits(*arguments, **keywords)
        named = inspect.signature(usual_splits).bind(*arguments, **keywords).arguments
        kind, length = named["reduction_type"], named["reduction_numel"]
        # A part that is short enough to be unrolled is no reduction, and no real one is so short.
        least = settings.split * max(config.unroll_reductions_threshold, 2)
        is_long = V.graph.sizevars.statically_known_geq(length, least)
        if settings.split > 1 and parts == 1 and is_long and kind in SPLITTABLE:
            return ReductionHint.INNER, settings.split
        return hint, parts

    wide = {"can_use_32bit_indexing": staticmethod(constant(False))} if settings.wide else {}
    return patched(
        {
            **absent_gpu(),
            SIMDScheduling: wide,
            CachingAutotuner: {"precompile": precompile},
            compile_fx: {"fake_tensor_prop": fake_tensor_prop},
            GraphLowering: {"compile_to_module": compile_to_module},
            ir.ExternKernel: {"codegen_size_asserts": restride_result},
            ir.Reduction: {"num_splits": staticmethod(num_splits)},
        }
    )


def move_to_gpu(module: Any, inputs: Sequence[Any], constants: List[Any]) -> List[Any]:
    """Returns the inputs' fake tensors. The graph's constants become further inputs."""
    context = torch._guards.TracingContext.try_get()
    mode: Any = torch._guards.detect_fake_mode(inputs) or (context and context.fake_mode)

    def moved(x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            return GPU if isinstance(x, torch.device) else x
        fake: Any = x if isinstance(x, FakeTensor) else mode.from_tensor(x, static_shapes=True)
        with mode:
            fake = fake.detach()
        fake.fake_device = GPU
        return fake

    graph = module.graph
    first = next(node for node in graph.nodes if node.op != "placeholder")
    for node in graph.find_nodes(op="get_attr"):
        constants.append(functools.reduce(getattr, node.target.split("."), module))
        if not isinstance(constants[-1], torch.Tensor):
            raise SimulatorLimit("the graph has a subgraph")
        with graph.inserting_before(first):
            given = graph.placeholder(f"constant_{len(constants)}")
        given.meta["val"] = constants[-1]
        node.replace_all_uses_with(given)
    for node in graph.nodes:
        if node.target in DECOMPOSED_ON_GPU and not config.fallback_random:
            raise SimulatorLimit(f"only for a GPU does AOT Autograd decompose {node.target}")
        if node.op == "get_attr":
            graph.erase_node(node)
            continue
        node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), moved)
        if "val" in node.meta:
            node.meta["val"] = tree_map(moved, node.meta["val"])
    module.recompile()
    return [moved(x) for x in [*inputs, *constants]]


def run_wrapper(settings: Settings, constants: List[Any], call: Any, inputs: List[Any]) -> Any:
    deadline = time.process_time() + SECONDS_FOR_A_GRAPH
    in_kernel = []

    def run(kernel: Any, *arguments: Any, **_: Any) -> None:
        in_kernel.append(kernel)
        launch(kernel, arguments, settings, deadline)
        in_kernel.pop()

    try:
        with patched({**absent_gpu(), CachingAutotuner: {"run": run}}):
            return call([*inputs, *constants])
    except (RuntimeError, IndexError) as error:
        if in_kernel:
            raise
        raise SimulatorLimit(f"an operator that stands in for the GPU's raises: {error}") from None


def on_cpu(x: Any) -> Any:
    return torch.device("cpu") if isinstance(x, torch.device) else x


def driver_complaints() -> Any:
    """What a real use of the GPU raises has no type of its own, and FX adds to its text."""
    for use in (torch._C._cuda_init, lambda: torch.zeros((), device=GPU)):
        try:
            with patched(absent_gpu()), _disable_current_modes():
                use()
        except RuntimeError as error:
            yield str(error)


def needs_real_gpu(error: Any) -> bool:
    return error is not None and (
        isinstance(error, (SimulatorLimit, torch.AcceleratorError))
        or (type(error) is RuntimeError and str(error).startswith(tuple(driver_complaints())))
        or needs_real_gpu(error.__context__)
    )


def lower(settings: Settings, module: Any, inputs: Sequence[Any], **options: Any) -> Any:
    constants: List[Any] = []
    try:
        with while_lowering(settings):
            on_gpu = move_to_gpu(module, inputs, constants)
            compiled: Any = compile_fx.compile_fx_inner(module, on_gpu, **options)
    except Exception as error:
        if needs_real_gpu(error):
            raise SimulatorLimit(f"lowering needs a real GPU: {error}") from None
        raise
    call = getattr(compiled, "current_callable", None)
    if call is None:  # Inductor leaves a graph that computes nothing as it is.
        compiled = lambda given: module(*given, *constants)  # noqa: E731
        compiled._boxed_call = True
    else:
        # stridefuzz measures each kernel through this, against the graph on the CPU.
        compiled.simulate = functools.partial(run_wrapper, settings, constants)
        compiled.current_callable = functools.partial(compiled.simulate, call)
        for node in module.graph.nodes:
            node.args, node.kwargs = torch.fx.node.map_aggregate((node.args, node.kwargs), on_cpu)
    return compiled


def backend(module: Any, inputs: Sequence[Any], options: Any = None) -> Any:
    own: Dict[str, Any] = {}
    patches = {"compile_threads": 1, "fx_graph_cache": False, "autotune_local_cache": False}
    for name, value in (options or {}).items():
        if name.startswith("simulator."):
            own[name.partition(".")[2]] = value
        else:
            patches[name] = value
    settings = Settings(**own)
    inner: Any = functools.partial(lower, settings)
    compile = functools.partial(compile_fx.compile_fx, inner_compile=inner, config_patches=patches)
    with torch._functorch.config.patch(enable_autograd_cache=False):
        if settings.early and can_move_early(module, inputs):
            return compiled_early(compile, module, inputs)
        return compile(module, inputs)
