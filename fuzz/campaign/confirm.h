#pragma once

#include "fuzz/store/record.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

// What makes a minimised finding one that a maintainer can trust. Drafts go to `folder`.

// Whether its repro fails in a fresh process. If it does only at times, the finding is marked.
bool confirm_failure(Workers& workers, Finding& finding, const std::filesystem::path& folder);

// Fills in its witness, the first backend that fails, and the stage and rule that this tells.
void look_for_harm(Workers& workers, Finding& finding, const std::filesystem::path& folder);

// Its repro, programs, witness and bug report.
Files files_of(const Finding& finding, const Setup& setup, const Environment& environment);

}  // namespace stridefuzz
