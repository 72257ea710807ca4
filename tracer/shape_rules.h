#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tracer/graph.h"

// Symbolic metadata for the results of ATen operators.
namespace stridefuzz::tracer {

// A result, as the operator really gave it under the traced binding.
struct Observed {
  DType dtype = DType::float32;
  Geometry geometry;
  bool is_view = false;
};

// Where no rule gives what was observed, the operands are specialised and the results are
// constants. That is always sound, and costs a retrace for another shape.
std::vector<std::optional<Meta>> infer_metas(const Graph& graph, const Node& node,
                                             std::span<const std::optional<Observed>> results);

// These return nothing for an operator that they have no rule for.
std::optional<Meta> infer_view(const Graph& graph, const Node& node);
std::optional<std::vector<Syms>> infer_sizes(const Graph& graph, const Node& node);

// The bits of the dimensions that a reduction's `dim` names. None named means all.
uint32_t reduced_dims(const Meta& operand, const Argument& dim);

}  // namespace stridefuzz::tracer
