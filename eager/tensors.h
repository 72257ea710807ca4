#pragma once

#include <ATen/core/Tensor.h>

#include "program/program.h"

namespace stridefuzz {

// A leaf with the input's layout and kind of data. The same seed gives the same data.
at::Tensor make_input(const Input& input, const Binding& binding, uint64_t seed);

at::Tensor make_tangent(const at::Tensor& output, const Arrangement& arrangement, uint64_t seed);

}  // namespace stridefuzz
