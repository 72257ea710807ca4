#pragma once

#include <vector>

#include "oracle/compare/observation.h"

namespace stridefuzz {

// Runs the programs side by side, in one compile. Returns for each whether that has cleared it; the
// rest are to be judged alone.
std::vector<bool> clear_together(Runner& runner, const std::vector<Program>& programs,
                                 const Target& target);

}  // namespace stridefuzz
