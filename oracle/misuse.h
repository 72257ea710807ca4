#pragma once

#include <vector>

#include "oracle/observation.h"

namespace stridefuzz {

// A backward kernel does not check that its operands are the forward call's, or that its gradient
// has the sizes of that call's result. This counts the operands for which that is not known to be
// so, since what a kernel does with those is no fault of its own.
size_t misused_operands(const Program& program, const std::vector<FactsByRole>& eager);

}  // namespace stridefuzz
