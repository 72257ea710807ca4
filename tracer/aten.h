#pragma once

#include "tracer/graph.h"

// ATen operators, for passes that do not include LibTorch.
namespace stridefuzz::tracer {

// add for add_, or transpose for transpose_. Throws "Unsupported" if there is none.
const AtenOp& functional_form(const AtenOp& op);

// Whether the call's `memory_format` is channels_last or contiguous. Nothing if it is neither.
std::optional<bool> asks_for_channels_last(const Node& node);
// What type promotion makes of the call's tensors.
DType common_dtype(const Graph& graph, const Node& node);
DType dtype_in(const Argument& scalar_type);
int64_t size_in_bytes(DType dtype);

// Runs the operator on its operands' examples, and appends it with its results' metadata.
const Node& emit(Graph& graph, Nodes& nodes, const AtenOp& op, Arguments args);

}  // namespace stridefuzz::tracer
