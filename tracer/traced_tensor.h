#pragma once

#include <ATen/core/Tensor.h>

#include "tracer/graph.h"

// Tensors that stand for a graph's values while a program is traced. They have symbolic sizes and
// no data. Code that asks one for plain sizes gets them, and the graph gets a guard.
namespace stridefuzz::tracer {

at::Tensor make_traced(const Graph& graph, ValueId id);

// kNoValue for an ordinary tensor.
ValueId traced_id(const at::Tensor& tensor);

// Makes it stand for another value, as transpose_ does.
void retarget(const at::Tensor& traced, ValueId id);

// Our symbolic numbers as LibTorch's, so that composite operators and autograd formulas compute
// with them.
c10::SymInt sym_int(const Sym& sym);
Sym sym_of(const c10::SymInt& integer);
SymReal sym_of(const c10::SymFloat& real);

}  // namespace stridefuzz::tracer
