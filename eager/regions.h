#pragma once

#include "eager/dispatch.h"

namespace stridefuzz {

// The results of the delimiter at `index`, for a generator that runs each block once. They have the
// right sizes and dtypes, and values that are only plausible.
Tensors run_delimiter(const Program& program, size_t index, const Scope& scope);

// The call at `index`, marked `autocast` if a region round it has switched that on.
Call with_autocast_of_block(const Program& program, size_t index);

}  // namespace stridefuzz
