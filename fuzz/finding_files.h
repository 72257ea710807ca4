#pragma once

#include <filesystem>

#include "fuzz/settings.h"
#include "fuzz/summary.h"

namespace stridefuzz {

// A finding's files in a campaign's folder. Paths in strings are from that folder.

std::string unconfirmed_path(const std::string& id, std::string_view extension);

// Writes a repro that is yet to be confirmed, and returns its path.
std::filesystem::path draft_repro(const std::filesystem::path& folder, const Finding& finding,
                                  const Setup& setup, const Environment& environment);

// Replaces the drafts by findings/ID/.
Reported write_finding(const std::filesystem::path& folder, const Finding& finding,
                       const Setup& setup, const Environment& environment);

}  // namespace stridefuzz
