#pragma once

#include "tracer/boxing.h"

namespace stridefuzz::tracer {

// Takes a program's call from above autograd to below it. Most go LibTorch's way. `linear` stays
// whole, with `linear_backward` for its derivative, and new_zeros and its like become factories.
void lower(const c10::OperatorHandle& op, Stack& stack);

}  // namespace stridefuzz::tracer
