import torch
from replacements import REPLACED, aten

REPLACED[aten.narrow.default] = lambda *arguments: torch.narrow(*arguments).clone()


@torch._dynamo.register_backend
def planted(graph, inputs):
    for node in graph.graph.nodes:
        node.target = REPLACED.get(node.target, node.target)
    graph.recompile()
    return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)
