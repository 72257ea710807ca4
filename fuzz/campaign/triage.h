#pragma once

#include <optional>

#include "fuzz/campaign/ledger.h"
#include "fuzz/os/process.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

struct Triaged {
  std::string id;                  // As far as it was settled.
  std::optional<Finding> finding;  // If it is a new one.
};

// Takes one hit as far as it goes: counted, set aside, or minimised, confirmed and reported. No
// work starts after `deadline`.
Triaged triage(Workers& workers, Ledger& ledger, const Specimen& specimen,
               Clock::time_point deadline);

// The same for a finding that cannot be minimised.
Triaged confirm(Workers& workers, Ledger& ledger, const Finding& finding);

}  // namespace stridefuzz
