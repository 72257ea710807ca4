#pragma once

#include "oracle/witness/finding.h"

namespace stridefuzz {

// Its subject is a case with no source yet. `name` is what its id calls the function.
Finding finding_of(const LocalMismatch& mismatch, const Target& target, const std::string& name,
                   const std::optional<Origin>& call_site);

}  // namespace stridefuzz
