#include <algorithm>

#include "tracer/shape_rules.h"

namespace stridefuzz::tracer {
namespace {

using Metas = std::vector<std::optional<Meta>>;
using Results = std::span<const std::optional<Observed>>;

bool has_empty_operand(const Graph& graph, const Node& node) {
  bool found = false;
  for_each_value(node.args, [&](ValueId id) { found = found || is_empty(graph.meta(id)); });
  return found;
}

std::optional<Metas> by_rule(const Graph& graph, const Node& node, Results results) {
  if (has_empty_operand(graph, node)) return std::nullopt;
  if (const std::optional<Meta> view = infer_view(graph, node)) {
    return view->hint() == results[0]->geometry ? std::optional(Metas{view}) : std::nullopt;
  }
  const auto sizes = infer_sizes(graph, node);
  if (!sizes) return std::nullopt;
  // The order of a new tensor's strides is taken from what was observed, and holds for every
  // binding in which the operands are laid out alike.
  Metas metas(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    const Geometry& observed = results[i]->geometry;
    if (results[i]->is_view || i >= sizes->size() || (*sizes)[i].size() != observed.sizes.size()) {
      return {};
    }
    metas[i] = dense_in_order_of(results[i]->dtype, (*sizes)[i], observed.strides);
    if (metas[i]->hint() != observed) return std::nullopt;
  }
  for_each_value(node.args, [&](ValueId id) { guard_layout(graph.meta(id)); });
  return metas;
}

void specialise_operands(const Graph& graph, const Arguments& args) {
  for (const Argument& arg : args) {
    arg.integer.specialise();
    specialise_operands(graph, arg.items);
    if (arg.kind != Argument::Kind::value) continue;
    specialise(graph.meta(arg).sizes);
    specialise(graph.meta(arg).strides);
    graph.meta(arg).offset.specialise();
  }
}

}  // namespace

Metas infer_metas(const Graph& graph, const Node& node, Results results) {
  if (std::ranges::none_of(results, &std::optional<Observed>::has_value)) {
    return Metas(results.size());
  }
  if (std::optional<Metas> metas = by_rule(graph, node, results)) return *std::move(metas);
  specialise_operands(graph, node.args);
  Metas metas(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    const auto& [sizes, strides, offset] = results[i]->geometry;
    metas[i] = Meta{
        results[i]->dtype, {sizes.begin(), sizes.end()}, {strides.begin(), strides.end()}, offset};
  }
  return metas;
}

}  // namespace stridefuzz::tracer
