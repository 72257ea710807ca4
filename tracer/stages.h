#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/kernels.h"
#include "tracer/passes.h"
#include "tracer/trace.h"

namespace stridefuzz::tracer {

// The parts of the native pipeline that a fault can replace. By default each is the sound one.
struct Stages {
  using Pass = std::function<void(Graph&)>;

  Filter sees = [](const AtenOp&) { return true; };
  Pass functionalize = tracer::functionalize;
  Pass decompose = tracer::decompose;
  // Whether a tangent has to be copied into the layout that the backward graph expects.
  std::function<bool(const Geometry& given, const Geometry& expected)> needs_copy =
      std::not_fn(same_addresses);
  // If set, the layout through which kernels read an operand whose storage has so many elements.
  std::function<Geometry(Geometry operand, int64_t storage_size)> read_as;
};

// The stages with these faults switched on. Each must be one of kFaultNames.
Stages with_faults(const std::vector<std::string>& names);

}  // namespace stridefuzz::tracer
