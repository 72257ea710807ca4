#pragma once

#include "fuzz/settings.h"

namespace stridefuzz {

// `stridefuzz run`. Returns the exit code.
int run_campaign(const RunSettings& settings);

}  // namespace stridefuzz
