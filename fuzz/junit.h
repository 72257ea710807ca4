#pragma once

#include "fuzz/replay.h"

namespace stridefuzz {

// One test case for each entry, with its verdict in the attribute `status`.
std::string to_junit(const std::vector<ReplayEntry>& entries, const std::vector<Replayed>& results);

}  // namespace stridefuzz
