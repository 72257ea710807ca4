#pragma once

#include "oracle/mismatch.h"

namespace stridefuzz {

// Whether the program asks for a result that has no right value, in which nothing is a fault.
bool is_undefined(const Mismatch& mismatch, const Program& program, const Run& run,
                  const Target& target);

}  // namespace stridefuzz
