"""One of Dynamo's graphs, as it was traced and as the backend has compiled it."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import threading
import weakref
from typing import Any, Callable, Iterator, Sequence, cast

import torch
from torch.fx import GraphModule

from stridefuzz._local.ambience import is_checking
from stridefuzz._local.measure import NotChecked, spelled
from stridefuzz._local.patching import CAN_MEASURE, wraps
from stridefuzz._local.plans import PLANS, observe_inductor

Function = Callable[..., Any]
THREAD = threading.local()
NUMBERS = itertools.count()


class LacksPlan(NotChecked):
    """Inductor has taken the graph from its cache, so its compile was not seen."""


def copy_of(module: GraphModule) -> GraphModule:
    """A backend may change the graph that it is given. Weights and constants are shared."""
    own = GraphModule(module, copy.deepcopy(module.graph))
    own.meta = dict(module.meta)
    for name, child in list(own.named_children()):
        if isinstance(child, GraphModule):
            setattr(own, name, copy_of(child))
    for node, original in zip(own.graph.nodes, module.graph.nodes):
        if hasattr(original, "_dynamo_source"):
            node._dynamo_source = original._dynamo_source
    for name in ("compile_subgraph_reason", "_param_name_to_source", "_source_to_user_stacks"):
        if hasattr(module, name):
            setattr(own, name, getattr(module, name))
    return own


def checkpoint(body: GraphModule, *args: Any, preserve_rng_state: bool = True, **_: Any) -> Any:
    # As arguments, the buffers of a batch norm would count as saved, and then as overwritten.
    devices = [x.new_empty(0) for x in args if isinstance(x, torch.Tensor)]
    return torch.utils.checkpoint.checkpoint(
        lambda *_: body(*args), *devices, use_reentrant=False, preserve_rng_state=preserve_rng_state
    )


def with_eagers_checkpoints(module: GraphModule) -> GraphModule:
    """Dynamo's form of one relies on AOT Autograd to recompute with the same random numbers."""
    from torch._higher_order_ops.wrap import tag_activation_checkpoint

    def tagged_in(whole: GraphModule) -> list[torch.fx.Node]:
        graphs = (x.graph for x in whole.modules() if isinstance(x, GraphModule))
        return [x for graph in graphs for x in graph.nodes if x.target is tag_activation_checkpoint]

    own = copy_of(module) if tagged_in(module) else module
    nodes = tagged_in(own)
    for node in nodes:
        node.target = checkpoint
    for part in {x.graph.owning_module for x in nodes}:
        cast(GraphModule, part).recompile()
    return own


def name_of_input(node: torch.fx.Node) -> str:
    source = getattr(node.meta.get("grapharg"), "source", None)
    path = getattr(source, "name", node.name)
    path = path() if callable(path) else path
    return spelled(path) or spelled(f"[]{path}") or node.name


class Graph:
    # It gets the graph and its inputs, and makes the real call. While there is none, none is kept.
    observer: Callable[[Graph, Sequence[Any]], Any] | None = None
    unseen = 0  # How many graphs could not be given one of these.
    runs_plainly = False  # No backend is used, as under backend="eager".

    def __init__(self, traced: GraphModule, compiled: Function, backend: Function | None) -> None:
        self.number = next(NUMBERS)
        self.traced, self.compiled, self.backend = traced, compiled, backend
        self.names = list(map(name_of_input, traced.graph.find_nodes(op="placeholder")))
        for node in traced.graph.nodes:
            argument = node.meta.pop("grapharg", None)  # It holds a real input.
            if argument:
                node._dynamo_source = argument.source  # A backend may ask for it.
        self.plain = with_eagers_checkpoints(traced)
        self.held: dict[str, torch.Tensor] = {
            **dict(traced.named_parameters()),
            **dict(traced.named_buffers()),
        }
        self.observed = compiled  # The same code, from a compile that was seen.
        self.writes_weights = False
        self.notes: Any = weakref.WeakKeyDictionary()  # By observer.
        self.compile_context = torch._guards.CompileContext.try_get()

    def call(self, *inputs: Any) -> Any:
        if Graph.runs_plainly:
            # A backend that hands the graph back does recompute with other numbers.
            is_as_traced = isinstance(
                getattr(self.compiled, "__self__", self.compiled), GraphModule
            )
            return (self.traced if is_as_traced else self.plain).forward(*inputs)
        if not Graph.observer or is_checking():
            return self.compiled(*inputs)
        return Graph.observer(self, inputs)

    def compile_again(self) -> None:
        """The script goes on with the cached code, and the kernels of this compile are measured."""
        if self.observed is not self.compiled or not self.backend:
            raise LacksPlan("the compile of its kernels could not be followed")
        module = copy_of(self.traced)
        examples = [x.meta["example_value"] for x in module.graph.find_nodes(op="placeholder")]
        mode = torch._guards.detect_fake_mode(examples) or torch._subclasses.FakeTensorMode()
        with contextlib.ExitStack() as stack:
            stack.enter_context(without_graph_caches())
            stack.enter_context(torch._dynamo.utils.get_metrics_context())
            stack.enter_context(torch._guards.compile_context(self.compile_context))
            stack.enter_context(torch._guards.tracing(torch._guards.TracingContext(mode)))
            if mode.shape_env:
                stack.enter_context(mode.shape_env.suppress_guards())
            self.observed = self.backend(module, examples)


@contextlib.contextmanager
def without_graph_caches() -> Iterator[None]:
    inductors = {"fx_graph_cache": False, "fx_graph_remote_cache": False}
    autograds = {"enable_autograd_cache": False, "enable_remote_autograd_cache": False}
    with torch._inductor.config.patch(inductors), torch._functorch.config.patch(autograds):
        yield


@contextlib.contextmanager
def in_place_of_inductor(stand_in: Callable[[Any, Any, list[Any]], Any]) -> Iterator[None]:
    """It gets each call of one of Inductor's graphs: the graph, its plan and the inputs."""
    THREAD.stand_in = stand_in
    try:
        yield
    finally:
        THREAD.stand_in = None


def call_inductors(usual: Function, compiled: Any, inputs: list[Any]) -> Any:
    stand_in = getattr(THREAD, "stand_in", None)
    if not stand_in:
        return usual(compiled, inputs)
    if compiled not in PLANS:
        raise LacksPlan("the compile of its kernels could not be followed")
    call = functools.partial(stand_in, compiled, PLANS[compiled])
    simulate = getattr(compiled, "simulate", None)  # pipelines/simulator gives it this.
    return simulate(call, inputs) if simulate else call(inputs)


def call_backend(usual: Function, output: Any, module: GraphModule, *examples: Any) -> Any:
    from torch._higher_order_ops import utils

    # PyTorch compiles the parts of torch.cond and its like even in eager.
    is_operators_own = getattr(utils, "_in_hop_compile", bool)()
    if Graph.runs_plainly:
        return with_eagers_checkpoints(module).forward
    if not Graph.observer or is_checking() or output.export or is_operators_own:
        return usual(output, module, *examples)
    try:
        plain = copy_of(module)
    except Exception:
        Graph.unseen += 1
        return usual(output, module, *examples)
    compiled = usual(output, module, *examples)
    # A package saves what the backend has returned, so nothing may stand in its place.
    is_packaged = getattr(output, "package", None)
    if is_packaged:
        Graph.unseen += 1
        return compiled
    return Graph(plain, compiled, output.compiler_fn).call


@functools.lru_cache(maxsize=None)
def observe_compiles() -> None:
    """For the rest of the process, but it costs little while there is no observer."""
    if not CAN_MEASURE:
        return
    wraps("torch._dynamo.output_graph", "OutputGraph.call_user_compiler")(call_backend)
    wraps("torch._inductor.output_code", "CompiledFxGraph.__call__")(call_inductors)
    observe_inductor()
