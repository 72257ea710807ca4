"""Stands in for Inductor's code generators. The scheduler and the wrapper code stay its own."""

from __future__ import annotations

import collections
import contextlib
import itertools
from typing import Any, Iterator
from unittest import mock

from torch._inductor.graph import GraphLowering
from torch._inductor.scheduler import BaseScheduling, Scheduler
from torch._inductor.virtualized import V

from stridefuzz._worker.loops.loop import Loop

# Inductor shares one module among graphs whose wrappers have the same text.
NUMBERS = itertools.count()


class LoopScheduling(BaseScheduling):
    def __init__(self, scheduler: Any, device: Any) -> None:
        super().__init__(scheduler)
        V.graph.add_device_info(device)

    def can_fuse_vertical(self, node1: Any, node2: Any) -> bool:
        return False

    can_fuse_horizontal = can_fuse_vertical

    def group_fn(self, sizes: Any) -> Any:
        return tuple(tuple(map(V.graph.sizevars.simplify, x)) for x in sizes)

    def codegen_node(self, node: Any) -> None:
        for part in node.get_nodes():
            part.mark_run()
            name = f"loop_{next(NUMBERS)}"
            vars(V.graph).setdefault("own_loops", {})[name] = Loop(part)
            V.graph.wrapper_code.writeline(f"{name}(ChainMap(locals(), globals()))")

    def flush(self) -> None:
        pass


@contextlib.contextmanager
def loops_evaluated() -> Iterator[None]:
    usual_module = GraphLowering.compile_to_module

    def compile_to_module(graph: Any) -> Any:
        wrapper = usual_module(graph)
        vars(wrapper).update(vars(graph).get("own_loops", {}), ChainMap=collections.ChainMap)
        return wrapper

    def create_foreach_nodes(scheduler: Any) -> None:
        pass

    with contextlib.ExitStack() as stack:
        stack.enter_context(
            mock.patch.object(GraphLowering, "compile_to_module", compile_to_module)
        )
        stack.enter_context(
            mock.patch.multiple(
                Scheduler,
                create_backend=lambda scheduler, device: LoopScheduling(scheduler, device),
                create_foreach_nodes=create_foreach_nodes,
                fuse_nodes=lambda scheduler, nodes: nodes,
            )
        )
        yield
