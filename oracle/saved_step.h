#pragma once

#include "oracle/finding.h"

namespace stridefuzz {

inline constexpr const char* kOperandsFileName = "operands.pt";

// A finding whose repro makes the step's one call, on the operands that the worker has saved.
Finding finding_on_saved_operands(const Run& step_run, const Mismatch& evidence,
                                  const Target& target);

}  // namespace stridefuzz
