#pragma once

#include "tracer/graph.h"

// ATen operators, for passes that do not include LibTorch.
namespace stridefuzz::tracer {

// add for add_, or transpose for transpose_. Throws "Unsupported" if there is none.
const AtenOp& functional_form(const AtenOp& op);

// Runs the operator on its operands' examples, and appends it with its results' metadata.
const Node& emit(Graph& graph, Nodes& nodes, const AtenOp& op, Arguments args);

}  // namespace stridefuzz::tracer
