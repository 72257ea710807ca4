"""Follows a case on its own tensors through torch.compile, node by node, beside eager."""

from __future__ import annotations

import copy
import hashlib
import re
from typing import Any, Sequence

import torch
from torch import Tensor

from stridefuzz._worker.comparing.distance import drift_between
from stridefuzz._worker.locating.origins import Origins
from stridefuzz._worker.running.case import HARNESS, Function, as_list
from stridefuzz._worker.running.channel import PROGRESS
from stridefuzz._worker.running.pipeline import Interposer, insist_on_compiling
from stridefuzz._worker.running.tensors import Snapshot, contiguous_copy, copy_with_storages
from stridefuzz.harness import Harness, bytes_of, has_memory

# A node has its frames only as the text of a traceback.
FRAME = re.compile(r'File "(.+)", line (\d+)')


def digest_of(x: Tensor) -> bytes:
    plain = contiguous_copy(x.detach().resolve_conj().resolve_neg())
    return hashlib.sha1(bytes_of(plain).cpu().numpy()).digest()


class EagerCalls(Interposer):
    """Dynamo's graph runs the same kernels as eager, so its right values are among these."""

    def __init__(self, origins: Origins) -> None:
        super().__init__()
        self.origins = origins
        self.places: list[dict[str, Any] | None] = []
        self.ops: list[str] = []
        self.makers: dict[bytes, list[int]] = {}

    def call(self, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = op(*args, **kwargs)
        PROGRESS.note()
        for x in filter(has_memory, as_list(result)):
            self.makers.setdefault(digest_of(x), []).append(len(self.places))
        self.places.append(self.origins.here())
        self.ops.append(str(op))
        return result


class Follower:
    """A backend that runs each graph in eager and, with every node as a result, in another."""

    def __init__(self, eager: EagerCalls, backend: Function | None) -> None:
        self.eager, self.backend = eager, backend
        self.next = 0  # The eager call after the last one that a node has matched.
        self.found: list[dict[str, Any]] = []  # Divergence in oracle/compare/observation.h.

    def origin_of(self, node: torch.fx.Node, call: int) -> dict[str, Any] | None:
        origins = self.eager.origins
        frames = [x for x in FRAME.findall(node.stack_trace or "") if origins.is_of_user(x[0])]
        beside = self.eager.places[min(call, len(self.eager.places) - 1)] or {}
        place = (frames[-1][0], int(frames[-1][1])) if frames else None
        return origins.at(place, beside.get("module"))

    def __call__(self, graph: torch.fx.GraphModule, examples: Sequence[Any]) -> Function:
        nodes = [
            node
            for node in graph.graph.nodes
            if node.op.startswith("call_") and isinstance(node.meta.get("example_value"), Tensor)
        ]
        output = next(node for node in graph.graph.nodes if node.op == "output")
        count = len(output.args[0])
        output.args = ((*output.args[0], *nodes),)
        graph.recompile()
        plain = torch.fx.GraphModule(graph, copy.deepcopy(graph.graph))
        compiled = self.backend(graph, examples) if self.backend else None

        def run(*inputs: Any) -> Any:
            theirs: Sequence[Any] = [None] * len(nodes)
            if compiled:
                copies = iter(copy_with_storages([x for x in inputs if type(x) is Tensor]))
                with torch.random.fork_rng():
                    own = [next(copies) if type(x) is Tensor else x for x in inputs]
                    theirs = compiled(*own)[count:]
            ours = plain(*inputs)
            for node, x, y in zip(nodes, ours[count:], theirs):
                self.compare(node, x, y)
            return ours[:count]

        return run

    def compare(self, node: torch.fx.Node, ours: Tensor, theirs: Tensor | None) -> None:
        PROGRESS.note()
        if not has_memory(ours):
            return
        makers = self.eager.makers.get(digest_of(ours), [])
        call = next((x for x in makers if x >= self.next), self.next - 1 if makers else self.next)
        self.next = call + 1 if makers else self.next
        if theirs is not None:
            drift = drift_between(Snapshot.of(ours, True), Snapshot.of(theirs, True))
        else:
            drift = None if makers else {"distance": 0.0, "share": 1.0}
        if drift:
            dtype = str(ours.dtype).partition(".")[2]
            op = self.eager.ops[call] if makers else None
            origin = self.origin_of(node, call)
            self.found.append({"origin": origin, "drift": drift, "dtype": dtype, "op": op})


def divergences(names: dict[str, Any], binding: int, backend: str) -> list[dict[str, Any]]:
    """With no backend, the nodes of Dynamo's graphs whose values eager never had."""
    harness: Harness = names[HARNESS]
    origins = Origins(harness)
    inputs = names["make_inputs"]()[binding]
    harness.reset()
    with EagerCalls(origins) as eager:
        harness.call(names["program"], inputs)
    follower = Follower(eager, torch._dynamo.lookup_backend(backend) if backend else None)
    inputs = names["make_inputs"]()[binding]
    harness.reset()
    torch._dynamo.reset()
    insist_on_compiling()
    with torch._inductor.config.patch(fallback_random=True):
        harness.call(torch.compile(names["program"], backend=follower), inputs)
    return follower.found
