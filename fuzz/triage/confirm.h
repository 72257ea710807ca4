#pragma once

#include "fuzz/store/record.h"
#include "fuzz/workers/workers.h"

// The last steps of triage, which make a finding one that a maintainer can trust. Drafts of scripts
// go to `folder`.
namespace stridefuzz {

// Whether the blamed call, or else every call, can be written in the public API.
bool has_public_form(Workers& workers, const Hit& hit);

// Whether its repro fails in a fresh process. If it does only at times, the finding is marked. The
// repro gets the most ordinary form in which it does.
bool confirm_failure(Workers& workers, Finding& finding, const std::filesystem::path& folder);

// Fills in when it fails and, if it `seeks_harm`, who is wrong, its witness and its laws. Returns
// its repro, programs and bug report. `minimised` is null for a case as it is written.
Files describe(Workers& workers, Finding& finding, const Hit* minimised,
               const std::filesystem::path& folder, bool seeks_harm, bool is_generated);

std::string regression_test_for(Workers& workers, Finding finding);

}  // namespace stridefuzz
