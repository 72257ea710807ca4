#pragma once

#include <filesystem>

#include "fuzz/campaign/settings.h"
#include "fuzz/store/record.h"
#include "oracle/repro/repro.h"

namespace stridefuzz {

// A finding's files in a campaign's folder. Paths in strings are from that folder.

std::string unconfirmed_path(const std::string& id, std::string_view extension);

// Writes a repro that is yet to be confirmed, and returns its path.
std::filesystem::path draft_repro(const std::filesystem::path& folder, const Finding& finding,
                                  const Setup& setup, const Environment& environment);

// What the store is to hold of a confirmed finding.
struct Filed {
  Description what;
  Files files;
};

Filed file_finding(const Finding& finding, const Setup& setup, const Environment& environment);

// Replaces the drafts, and an earlier showing's files, by findings/ID/.
void write_files(const std::filesystem::path& folder, const std::string& id, const Files& files);

// Writes those that are missing. One that the user has edited stays.
void restore_files(const std::filesystem::path& folder, const std::map<std::string, Files>& all);

}  // namespace stridefuzz
