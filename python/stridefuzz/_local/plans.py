"""Notes, while Inductor compiles, which nodes of its graph each kernel leaves in memory.

The code that Inductor runs and caches stays as it is. Only a copy of its wrapper gets probes.
"""

from __future__ import annotations

import ast
import bisect
import contextlib
import functools
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator

import torch
from torch.fx import Node
from torch.utils.weak import WeakIdKeyDictionary

from stridefuzz._local.measure import NotChecked, why_not
from stridefuzz._local.patching import wraps

MARK = "# stridefuzz_probe("
PLANS: Any = WeakIdKeyDictionary()  # By CompiledFxGraph.


@dataclass
class Buffer:
    node: Node
    variable: str
    geometry: tuple[list[Any], list[Any], Any]  # Sizes, strides and offset, which may be symbolic.
    kernel: int


@dataclass
class Kernel:
    name: str
    is_generated: bool
    nodes: set[Node] = field(default_factory=set)


@dataclass
class Plan:
    graph: torch.fx.GraphModule  # After all passes.
    kernels: list[Kernel] = field(default_factory=list)
    probes: list[list[Buffer]] = field(default_factory=list)
    overwritten: set[int] = field(default_factory=set)  # The inputs that kernels may write over.
    source: str = ""  # With a mark for each probe.
    module: Any = None
    failure: str = ""

    @functools.cached_property
    def probed_code(self) -> Any:
        """Without the lines that build the kernels, which the copy shares with the real wrapper."""
        tree = ast.parse(self.source.replace(MARK, MARK[2:]))
        last = max((i for i, x in enumerate(tree.body) if isinstance(x, ast.Delete)), default=-1)
        definitions = [
            x for x in tree.body[: last + 1] if isinstance(x, (ast.FunctionDef, ast.ClassDef))
        ]
        # A decorated function is one of Triton's kernels.
        body = [*definitions, *tree.body[last + 1 :]]
        tree.body = [x for x in body if not getattr(x, "decorator_list", None)]
        return compile(tree, "<probed wrapper>", "exec")

    def probed_call(self, probe: Callable[[int, dict[str, Any]], None]) -> Any:
        if self.failure:
            raise NotChecked(f"its compile could not be followed: {self.failure}")
        if not self.source:  # The wrapper is in C++.
            return self.module.call
        names = {**vars(self.module), "stridefuzz_probe": probe}
        exec(self.probed_code, names)
        return names["call"]


class Planner:
    """For one GraphLowering."""

    def __init__(self, lowering: Any) -> None:
        self.plan = Plan(lowering.module)
        # A box turns into a buffer in place, should it be realised later.
        self.boxes: dict[Node, tuple[Any, set[str]]] = {}
        self.kernel_of: dict[str, int | None] = {}
        self.taken: set[str] = set()
        self.writers: dict[str, set[str]] = {}  # By the buffer that they have written to so far.

    def note_node(self, node: Node, box: Any, new_buffers: list[Any]) -> None:
        """A view of a buffer is not finished before the earlier nodes' writes to that are."""
        writers = set()
        for buffer in new_buffers:
            for target in buffer.get_mutation_names():
                self.writers.setdefault(target, set()).add(buffer.get_name())
                writers.add(buffer.get_name())
        if (inner := buffer_in(box)) is not None:
            writers |= self.writers.get(inner.get_name(), set())
        self.boxes[node] = box, writers

    def note_copy(self, original: Any, copy: Any) -> None:
        """An operand that attention needs in certain strides may be stored only as a copy."""
        for node, (box, writers) in self.boxes.items():
            if box is original and buffer_in(box) is None:
                self.boxes[node] = copy, writers

    def note_progress(self, lowering: Any, scheduler: Any) -> None:
        if not hasattr(scheduler, "current_node"):
            raise NotChecked("this release of PyTorch does not tell which kernel it is writing")
        current = scheduler.current_node.get_buffer_names() if scheduler.current_node else []
        done = dict.fromkeys([*scheduler.available_buffer_names, *current])
        new = [x for x in done if x not in self.kernel_of and x in lowering.name_to_buffer]
        if not self.note_kernel(lowering, new) or not has_python_wrapper(lowering):
            return
        if buffers := self.finished_buffers():
            lowering.wrapper_code.writeline(f"{MARK}{len(self.plan.probes)}, locals())")
            self.plan.probes.append(buffers)

    def note_kernel(self, lowering: Any, names: list[str]) -> bool:
        """Returns whether these buffers have taken a line of the wrapper to fill."""
        from torch._inductor import ir

        kernels, own, has_line = self.plan.kernels, None, False
        for name in names:
            buffer = lowering.get_buffer(name)
            if isinstance(buffer, ir.MultiOutput):
                self.kernel_of[name] = self.kernel_of.get(buffer.input_name(0))
                has_line = True
                continue
            if isinstance(buffer, (ir.ComputedBuffer, ir.ExternKernel, ir.TemplateBuffer)):
                if own is None:
                    own, has_line = len(kernels), True
                    kernels.append(kernel_for(buffer, lowering.wrapper_code.lines))
                kernels[own].nodes.update(buffer.origins)
            self.kernel_of[name] = own
        return has_line

    def finished_buffers(self) -> list[Buffer]:
        from torch._inductor import ir

        found = []
        for node, (box, writers) in list(self.boxes.items()):
            is_view, inner = isinstance(box, ir.ReinterpretView), buffer_in(box)
            if inner is None:
                continue
            name, layout = inner.get_name(), box.layout if is_view else inner.layout
            if not {name, *writers} <= self.kernel_of.keys():
                continue
            del self.boxes[node]
            kernels = [y for x in {name, *writers} if (y := self.kernel_of[x]) is not None]
            # Later nodes on the same buffer are only views of it.
            if not kernels or name in self.taken:
                continue
            if isinstance(layout, (ir.FixedLayout, ir.NonOwningLayout)):
                self.taken.add(name)
                geometry = list(layout.size), list(layout.stride), layout.offset
                found.append(Buffer(node, name, geometry, max(kernels)))
        return found


def buffer_in(box: Any) -> Any:
    from torch._inductor import ir

    inner = getattr(box.data if isinstance(box, ir.ReinterpretView) else box, "data", None)
    return inner if isinstance(inner, ir.Buffer) else None


def kernel_for(buffer: Any, lines: list[Any]) -> Kernel:
    from torch._inductor import ir
    from torch._inductor.codegen.wrapper import KernelCallLine

    if isinstance(buffer, ir.ExternKernel):
        return Kernel(buffer.python_kernel_name or type(buffer).__name__, is_generated=False)
    names = (x.kernel_name for x in reversed(lines) if isinstance(x, KernelCallLine))
    return Kernel(next(names, buffer.get_name()), is_generated=True)


@contextlib.contextmanager
def planning(lowering: Any) -> Iterator[None]:
    """The script's compile goes on whatever fails here. Its kernels are then not checked."""
    try:
        yield
    except Exception as error:
        lowering.stridefuzz_planner.plan.failure = why_not(error)


def planner_of(lowering: Any) -> Planner | None:
    is_part = type(lowering) is not torch._inductor.graph.GraphLowering or lowering.is_const_graph
    if is_part or lowering.aot_mode:
        return None
    if "stridefuzz_planner" not in vars(lowering):
        lowering.stridefuzz_planner = Planner(lowering)
    return lowering.stridefuzz_planner  # type: ignore[no-any-return]


def has_python_wrapper(lowering: Any) -> bool:
    return not lowering.cpp_wrapper and not getattr(lowering, "fx_wrapper", False)


def run_node(usual: Any, lowering: Any, node: Node) -> Any:
    first, result = len(lowering.buffers), usual(lowering, node)
    planner = planner_of(lowering)
    if planner and node.op == "call_function" and isinstance(result, torch._inductor.ir.TensorBox):
        with planning(lowering):
            planner.note_node(node, result.data, lowering.buffers[first:])
    return result


def copy_input(usual: Any, x: Any) -> Any:
    copy, lowering = usual(x), torch._inductor.virtualized.V.graph
    if planner := planner_of(lowering):
        with planning(lowering):
            planner.note_copy(x.data if type(x) is torch._inductor.ir.TensorBox else x, copy.data)
    return copy


def free_buffers(usual: Any, scheduler: Any) -> None:
    """The scheduler calls this after each kernel, while the kernel's operands are still there."""
    lowering = torch._inductor.virtualized.V.graph
    if planner := planner_of(lowering):
        with planning(lowering):
            planner.note_progress(lowering, scheduler)
    usual(scheduler)


def load_module(usual: Any, lowering: Any, code: Any) -> Any:
    planner = planner_of(lowering)
    if not planner:
        return usual(lowering, code)
    plan = planner.plan
    with planning(lowering):
        if has_python_wrapper(lowering):
            plan.source, lines = code.value, code.value.split("\n")
            marks = [i + 1 for i, x in enumerate(lines) if x.lstrip().startswith(MARK)]
            code.value = "\n".join(x for x in lines if not x.lstrip().startswith(MARK))
            code.line_map = [(i - bisect.bisect_left(marks, i), x) for i, x in code.line_map]
        # A kernel that takes over its operand's memory may never store its own result there.
        unstored = {*lowering.removed_buffers, *lowering.inplaced_to_remove}
        for probe in plan.probes:
            probe[:] = [x for x in probe if x.variable not in unstored]
        plan.overwritten = {*lowering.mutated_input_idxs, *(lowering.bw_donated_idxs or ())}
    plan.module = usual(lowering, code)
    return plan.module


def keep_plan(usual: Any, compiled: Any, call: Any, lowering: Any, *args: Any, **keys: Any) -> None:
    usual(compiled, call, lowering, *args, **keys)
    planner = vars(lowering).pop("stridefuzz_planner", None)
    if planner and planner.plan.module:
        PLANS[compiled] = planner.plan


def observe_inductor() -> None:
    wraps("torch._inductor.graph", "GraphLowering.run_node")(run_node)
    wraps("torch._inductor.ir", "ExternKernel.copy_input")(copy_input)
    wraps("torch._inductor.scheduler", "Scheduler.free_buffers")(free_buffers)
    wraps("torch._inductor.graph", "GraphLowering._compile_to_module_lines")(load_module)
    wraps("torch._inductor.output_code", "CompiledFxGraph.__init__")(keep_plan)
