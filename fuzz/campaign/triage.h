#pragma once

#include "fuzz/campaign/ledger.h"
#include "fuzz/store/record.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

// Takes one hit as far as it goes: counted, set aside, or minimised, confirmed and reported. No
// work starts after `deadline`. Returns its id, as far as that was settled.
std::string triage(Workers& workers, Ledger& ledger, const Hit& hit, Clock::time_point deadline);

// The same for a finding that cannot be minimised.
std::string triage(Workers& workers, Ledger& ledger, Finding finding);

// What makes a minimised finding one that a maintainer can trust. Drafts go to `folder`.

// Whether the blamed call, or else every call, can be written in the public API.
bool has_public_form(Workers& workers, const Hit& hit);

// Whether its repro fails in a fresh process. If it does only at times, the finding is marked. The
// repro gets the most ordinary form in which it does.
bool confirm_failure(Workers& workers, Finding& finding, const std::filesystem::path& folder);

// Fills in who is wrong, its witness, the first backend that fails, and the stage and rule that
// this tells.
void look_for_harm(Workers& workers, Finding& finding, const std::filesystem::path& folder);

// Its repro, programs, witness and bug report.
Files files_of(const Finding& finding, const Setup& setup, const Environment& environment,
               const IssueContext& context);

std::string regression_test_for(Workers& workers, Finding finding);

}  // namespace stridefuzz
