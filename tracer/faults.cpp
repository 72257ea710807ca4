// Realistic defects, each switched on by replacing a stage. Nothing else knows of them.

#include <algorithm>
#include <map>

#include "tracer/stages.h"

namespace stridefuzz::tracer {
namespace {

using Pass = Stages::Pass;

Pass in_turn(const Pass& first, const Pass& second) {
  return [=](Graph& graph) {
    first(graph);
    second(graph);
  };
}

template <typename Action>
void for_each_call(Graph& graph, std::initializer_list<std::string_view> names,
                   const Action& action) {
  for (Nodes* nodes : {&graph.forward, &graph.backward}) {
    for (Node& node : *nodes) {
      if (node.aten() != nullptr && std::ranges::count(names, node.aten()->name) > 0) action(node);
    }
  }
}

void lay_out_like(Meta& meta, const Meta& other) {
  meta = dense_in_order_of(meta.dtype, meta.sizes, other.hint().strides);
}

// The rule is written with pointwise operators, so its result follows the input; the kernel's is
// contiguous.
void follow_input(Stages& stages, std::string_view op) {
  const Pass spoil = [op](Graph& graph) {
    for_each_call(graph, {op}, [&](const Node& node) {
      if (node.results[0] == kNoValue) return;
      lay_out_like(graph.values[node.results[0]].meta, graph.meta(node.arg("input")));
    });
  };
  stages.decompose = in_turn(spoil, stages.decompose);
}

// A write's new version keeps the layout that the functional operator chose.
void keep_functional_layout(Graph& graph) {
  for (const Node& node : graph.forward) {
    if (!std::holds_alternative<PointwisePrim>(node.op)) continue;
    lay_out_like(graph.values[node.results[0]].meta, graph.meta(node.args[0]));
  }
}

// A size that is worked out on the way gets a symbol of its own.
void invent_symbol(Graph& graph) {
  for_each_call(graph, {"aten.linear.default", "aten.view.default"}, [&](const Node& node) {
    for (Sym& size : graph.values[node.results[0]].meta.sizes) {
      if (!size.is_constant()) size = graph.shapes->new_symbol("u", size.hint(), std::nullopt);
    }
  });
}

Geometry as_if_contiguous(const Geometry& operand, int64_t storage_size) {
  Geometry assumed = geometry_of(operand.sizes, Arrangement{});
  assumed.offset = operand.offset;
  return assumed.storage_size() <= storage_size ? assumed : operand;  // Wrong, but within bounds.
}

const std::map<std::string, void (*)(Stages&)>& faults() {
  static const std::map<std::string, void (*)(Stages&)> kFaults{
      // The rule's result, or its gradient, is laid out like its input.
      {"layer-norm-strides", [](Stages& s) { follow_input(s, "aten.native_layer_norm.default"); }},
      {"layer-norm-backward-strides",
       [](Stages& s) { follow_input(s, "aten.native_layer_norm_backward.default"); }},
      {"tangent-layout",
       [](Stages& s) { s.needs_copy = [](const Geometry&, const Geometry&) { return false; }; }},
      // Calls with no tensor operand are not traced.
      {"escaped-factory", [](Stages& s) { s.sees = [](const AtenOp&) { return false; }; }},
      {"functionalize-strides",
       [](Stages& s) { s.functionalize = in_turn(s.functionalize, keep_functional_layout); }},
      {"dropped-mutation",
       [](Stages& s) {
         s.functionalize = in_turn(s.functionalize, [](Graph& graph) { graph.mutations.clear(); });
       }},
      {"untracked-symbol", [](Stages& s) { s.decompose = in_turn(invent_symbol, s.decompose); }},
      {"missing-guard",
       [](Stages& s) {
         s.decompose = in_turn(s.decompose, [](Graph& graph) { graph.shapes->guards().clear(); });
       }},
      {"ignored-offset",
       [](Stages& s) {
         s.read_as = [earlier = s.read_as](Geometry operand, int64_t storage_size) {
           operand.offset = 0;
           return earlier ? earlier(operand, storage_size) : operand;
         };
       }},
      {"kernel-assumes-contiguous",
       [](Stages& s) {
         s.read_as = [earlier = s.read_as](const Geometry& operand, int64_t storage_size) {
           return as_if_contiguous(earlier ? earlier(operand, storage_size) : operand,
                                   storage_size);
         };
       }},
  };
  return kFaults;
}

}  // namespace

Stages with_faults(const std::vector<std::string>& names) {
  Stages stages;
  for (const std::string& name : names) faults().at(name)(stages);
  return stages;
}

}  // namespace stridefuzz::tracer
