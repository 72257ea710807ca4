#pragma once

#include <span>

#include "program/program.h"
#include "tracer/shapes/strides.h"

namespace stridefuzz::tracer {

// Symbolic metadata for a program's inputs, laid out as `actual`. Each of the program's symbols
// becomes one here, and so does a stride or an offset that does not follow from the sizes.
std::vector<Meta> symbolic_inputs(ShapeEnv& shapes, const Program& program,
                                  std::span<const Geometry> actual);

}  // namespace stridefuzz::tracer
