#include <algorithm>

#include "tracer/passes.h"

namespace stridefuzz::tracer {

void prune(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  const auto need = [&](ValueId id) {
    if (id != kNoValue) needed[id] = true;
  };
  for (const Promise& output : graph.outputs) need(output.value);
  for (const Promise& gradient : graph.gradients) need(gradient.value);
  for (const auto& mutation : graph.mutations) need(mutation.second);
  for (Nodes* nodes : {&graph.backward, &graph.forward}) {
    // batch_norm updates its running statistics, although its schema does not say so.
    const auto is_live = [&](const Node& node) {
      return std::ranges::any_of(node.results,
                                 [&](ValueId id) { return id != kNoValue && needed[id]; }) ||
             (node.aten() != nullptr && node.arg("running_mean").is_given());
    };
    auto kept = nodes->rbegin();
    for (auto node = nodes->rbegin(); node != nodes->rend(); ++node) {
      if (!is_live(*node)) continue;
      for_each_value(node->args, need);
      std::swap(*kept++, *node);
    }
    nodes->erase(nodes->begin(), kept.base());
  }
}

}  // namespace stridefuzz::tracer
