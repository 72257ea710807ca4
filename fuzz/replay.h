#pragma once

#include "fuzz/settings.h"

namespace stridefuzz {

// `stridefuzz replay`. Returns the exit code.
int replay(const ReplaySettings& settings);

}  // namespace stridefuzz
