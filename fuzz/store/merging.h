#pragma once

#include "fuzz/store/contents.h"

namespace stridefuzz {

// What to commit to `own` so that it holds the sources too, with all of its records. Runs that it
// has not seen make a new round. If there are none, no finding's standing changes.
Contents merged(const Contents& own, const std::vector<Contents>& sources);

}  // namespace stridefuzz
