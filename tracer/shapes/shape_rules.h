#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "tracer/graph.h"

// Symbolic metadata for the results of ATen operators.
namespace stridefuzz::tracer {

// A result, as the operator really gave it under the traced binding.
struct Observed {
  DType dtype = DType::float32;
  Geometry geometry;
};

// Sizes come from the operator's rule, and strides from its law. What has neither is taken from
// what was observed. Throws PipelineError where a prediction is not what was observed.
std::vector<std::optional<Value>> predict(const Graph& graph, const Node& node,
                                          std::span<const std::optional<Observed>> results);

// The operands as laws see them. Only their layouts have meaning.
std::vector<Meta> operands_for_laws(const Graph& graph, const Node& node, DType result);

// A call's arguments, for rules.
struct CallShapes {
  const Graph& graph;
  const Node& node;

  const Meta& operator[](std::string_view name) const { return graph.meta(node.arg(name)); }
  const Meta& at(size_t position) const { return graph.meta(node.args[position]); }
  const Sym& integer(std::string_view name) const { return node.arg(name).integer; }
  Syms integers(std::string_view name) const { return node.arg(name).integers(); }
  bool flag(std::string_view name) const { return integer(name) != 0; }
  // The first operand's dimension that an argument names.
  int64_t axis(std::string_view name = "dim") const {
    return at(0).axis(integer(name).specialise());
  }
};

using Sizes = std::vector<Syms>;  // Of each result, as far as the rule goes.
using SizeRule = Sizes (*)(const CallShapes&);

class SizeRules {
 public:
  // Names have no overload: "sum".
  void add(std::initializer_list<const char*> names, SizeRule rule);
  Sizes apply(const CallShapes& call) const;

 private:
  std::unordered_map<std::string, SizeRule> rules_;
};

void add_spatial_size_rules(SizeRules& rules);

// These are empty for an operator that they have no rule for. No operand may be empty.
Sizes infer_sizes(const Graph& graph, const Node& node);
std::vector<Meta> infer_views(const Graph& graph, const Node& node);
// The view of this name, with the call's arguments.
std::optional<Meta> view_named(std::string_view name, const Node& node, Meta meta);
// The view of `base` that a call such as select_copy, select_scatter or select_backward is about.
std::optional<Meta> view_behind(const Node& node, const Meta& base);

// The bits of the dimensions that a reduction's `dim` names. None named means all.
uint32_t reduced_dims(const Meta& operand, const Argument& dim);

}  // namespace stridefuzz::tracer
