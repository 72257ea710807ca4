#pragma once

#include <optional>

#include "fuzz/ledger.h"
#include "fuzz/process.h"
#include "fuzz/workers.h"

namespace stridefuzz {

// Takes one hit as far as it goes: counted, set aside, or minimised, confirmed and reported.
// Returns the finding if it is a new one. No work starts after `deadline`.
std::optional<Finding> triage(Workers& workers, Ledger& ledger, const Specimen& specimen,
                              Clock::time_point deadline);

}  // namespace stridefuzz
