#pragma once

#include "fuzz/ledger/settings.h"
#include "fuzz/report/summary.h"

// What a command has to own up to when it ends.
namespace stridefuzz {

// Summary::inconclusive, with the reasons that it has already.
std::vector<std::string> why_inconclusive(const Summary& summary, const RunSettings& settings,
                                          bool was_stopped);

// A reason for each pipeline that was asked for by name, and compared nothing.
std::vector<std::string> pipelines_left_out(const Setup& setup,
                                            const std::set<std::string>& compared_in);

// Of the chosen pipelines, those that have compared no program in either mode.
std::vector<std::string> idle_pipelines(const Summary& summary, const Setup& setup);

// Names the entries that have taken a hit for their own on its id alone.
void warn_of_wide_entries(const KnownFindings& known, const std::set<std::string>& hit);

// Prints a warning for each id that may be mistyped: it is not among those met, stridefuzz has
// written nothing beside it, and no operator that it generates gives such an id.
void warn_of_unknown_ids(const KnownFindings& known, const std::set<std::string>& met);

}  // namespace stridefuzz
