#pragma once

#include <optional>

#include "oracle/observation.h"

namespace stridefuzz {

// A step's run as a program of its own, on random operands with the same layouts.
//
// There is none for a backward kernel. Those trust their operands to come from the forward pass,
// so only a program that goes through autograd proves that anybody can meet the fault.
std::optional<Program> direct_call(const Run& step_run);

}  // namespace stridefuzz
