#pragma once

#include "tracer/graph.h"

// The passes from a traced graph to one that can run, in their order.
namespace stridefuzz::tracer {

// Replaces each write by a new version of its storage. Views are made again from the latest
// version, and writes to inputs are listed in Graph::mutations.
void functionalize(Graph& graph);

// Throws unless each new version is laid out as the tensor that the original operator wrote to.
void cross_check_versions(const Graph& graph);

// Replaces each ATen operator that has a rule by primitives, whose results keep eager's layouts.
void decompose(Graph& graph);

// Drops the nodes that no result depends on.
void prune(Graph& graph);

// Throws if a real tensor is baked in, a symbol is tied to no input, or a write is left.
void audit(const Graph& graph);

}  // namespace stridefuzz::tracer
