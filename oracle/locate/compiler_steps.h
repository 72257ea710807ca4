#pragma once

#include "oracle/locate/locate.h"

namespace stridefuzz {

// Leaves Inductor's steps out, the narrowest kind first, until the hit is gone. PyTorch's
// CompilerBisector does that by number, which would name no code.
std::optional<Location> locate_in_inductor(Runner& runner, const Hit& minimised);

}  // namespace stridefuzz
