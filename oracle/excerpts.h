#pragma once

#include <vector>

#include "oracle/observation.h"

namespace stridefuzz {

// Runs of a few calls from a large program, with its sizes made small, for a generator to start
// from. A call whose arguments restate a product of sizes may no longer fit.
std::vector<Program> excerpts_of(Runner& runner, const Program& program);

}  // namespace stridefuzz
