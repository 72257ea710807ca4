#pragma once

#include <functional>
#include <vector>

#include "program/program.h"
#include "tracer/graph.h"

namespace stridefuzz::tracer {

// One run of a program, recorded at two levels of the dispatcher.
struct Trace {
  // Above autograd: the calls as the program made them, over the joint graph's values.
  Nodes pre_dispatch;
  // Below it: what those calls and their backward come to.
  Graph joint;
};

// Decides, for a call on no traced tensor, whether the tracer sees it.
using Filter = std::function<bool(const AtenOp&)>;

// `examples` are the program's inputs under one binding. They may be written to.
Trace trace(const Program& program, const std::vector<at::Tensor>& examples, const Filter& sees);

}  // namespace stridefuzz::tracer
