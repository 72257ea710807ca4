#pragma once

#include <c10/core/SymInt.h>

#include "tracer/symbolic.h"

// Our symbolic integers as LibTorch's, so that composite operators and autograd formulas compute
// with them.
namespace stridefuzz::tracer {

c10::SymInt sym_int(const Sym& sym);
Sym sym_of(const c10::SymInt& integer);

}  // namespace stridefuzz::tracer
