#pragma once

#include "fuzz/workers/workers.h"
#include "oracle/witness/finding.h"

namespace stridefuzz {

// What makes a minimised finding one that a maintainer can trust. Drafts go to `folder`.

// Whether its repro fails in a fresh process. If it does only at times, the finding is marked.
bool prove_failure(Workers& workers, Finding& finding, const std::filesystem::path& folder);

// Fills in its witness, the first backend that fails, and the stage and rule that this tells.
void prove_harm(Workers& workers, Finding& finding, const std::filesystem::path& folder);

}  // namespace stridefuzz
