#pragma once

#include "fuzz/campaign/ledger.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

// Takes one hit as far as it goes: counted, set aside, or minimised, confirmed and reported. No
// work starts after `deadline`. Returns its id, as far as that was settled.
std::string triage(Workers& workers, Ledger& ledger, const Hit& hit, Clock::time_point deadline);

// The same for a finding that cannot be minimised.
std::string triage(Workers& workers, Ledger& ledger, Finding finding);

}  // namespace stridefuzz
