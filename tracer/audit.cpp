#include "tracer/passes.h"

namespace stridefuzz::tracer {

void audit(const Graph& graph) {
  if (!graph.constants.empty()) {
    throw PipelineError("Escape", "a real tensor is baked into the graph (" +
                                      graph.meta(graph.constants[0]).text() + ")");
  }
  for (const Atom& atom : graph.shapes->atoms()) {
    if (!atom.source && !atom.formula) {
      throw PipelineError("UntiedSymbol", "a size is tied to no input (" + atom.name + ")");
    }
  }
  for (const Nodes* nodes : {&graph.forward, &graph.backward}) {
    for (const Node& node : *nodes) {
      if (node.aten() != nullptr && node.aten()->writes_to_self) {
        throw PipelineError("NotFunctional",
                            "a write is left in the graph (" + node.aten()->name + ")");
      }
    }
  }
}

}  // namespace stridefuzz::tracer
