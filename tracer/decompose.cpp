#include <utility>

#include "tracer/passes.h"
#include "tracer/rules/rewriter.h"

namespace stridefuzz::tracer {
namespace {

bool fits_in(DType dtype, int64_t number) {
  switch (dtype) {
    case DType::uint8: return std::in_range<uint8_t>(number);
    case DType::int8: return std::in_range<int8_t>(number);
    case DType::int16: return std::in_range<int16_t>(number);
    case DType::int32: return std::in_range<int32_t>(number);
    default: return true;
  }
}

// Eager casts a number, or a tensor of no dimensions, to a narrow integer dtype before it computes.
bool may_wrap(const Graph& graph, const Argument& number, DType dtype) {
  if (fits_in(dtype, INT64_MAX)) return false;
  if (number.kind == Argument::Kind::integer)
    return !number.integer.is_constant() || !fits_in(dtype, number.integer.hint());
  return number.kind == Argument::Kind::value && graph.meta(number).rank() == 0 &&
         graph.meta(number).dtype != dtype;
}

// Rules give new tensors, and take real numbers.
bool suits_a_rule(const Graph& graph, const Node& node) {
  bool suits = true;
  for (const ValueId id : node.results) {
    suits = suits && (id == kNoValue || graph.values[id].storage == id);
  }
  for (const Argument& arg : node.args) suits = suits && arg.text != "ComplexDouble";
  for_each_value(node.args, [&](ValueId id) {
    for (const Argument& arg : node.args)
      suits = suits && !may_wrap(graph, arg, graph.meta(id).dtype);
  });
  return suits;
}

bool try_rule(Graph& graph, const Node& node, Nodes& into) {
  const Rule* rule = node.aten() != nullptr ? rules().find(node.aten()->name) : nullptr;
  if (rule == nullptr || !suits_a_rule(graph, node)) return false;
  Rewriter rewriter(graph, node);
  return rewriter.finish((*rule)(rewriter), into);
}

}  // namespace

const RuleTable& rules() {
  static const RuleTable kTable = [] {
    RuleTable table;
    add_pointwise_rules(table);
    add_activation_rules(table);
    add_reduction_rules(table);
    add_norm_rules(table);
    add_matmul_rules(table);
    add_movement_rules(table);
    add_indexing_rules(table);
    add_spatial_rules(table);
    add_loss_rules(table);
    return table;
  }();
  return kTable;
}

void decompose(Graph& graph) {
  for (Nodes* nodes : {&graph.forward, &graph.backward}) {
    for (Node& node : std::exchange(*nodes, {})) {
      if (!try_rule(graph, node, *nodes)) nodes->push_back(std::move(node));
    }
  }
}

}  // namespace stridefuzz::tracer
