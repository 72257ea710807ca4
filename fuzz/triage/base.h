#pragma once

#include "fuzz/ledger/settings.h"
#include "fuzz/workers/workers.h"
#include "oracle/blame/judge.h"

// With --base or --patch, a campaign reports only what the base does not show on the same program.
namespace stridefuzz {

// Sets Hit::in_base. Returns why not, if the base has compared the program and the verdict has not.
std::optional<std::string> compare_with_base(Workers& workers, Verdict& verdict,
                                             const Program& program, const Target& target);

// False if there is no base.
bool base_shows(Workers& workers, const Hit& hit);

// Whether the cause is the one that `verify` is about, in whatever overload, dtype or layout. One
// that is not settled may yet turn out to be.
bool may_be_verified(const RunSettings& settings, const Cause& cause, bool is_settled);

}  // namespace stridefuzz
