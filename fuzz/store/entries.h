#pragma once

#include <filesystem>

#include "program/program.h"

namespace stridefuzz {

// A stored program, or a repro that has none.
struct ReplayEntry {
  std::filesystem::path path;
  std::optional<Program> program;
  std::string id;  // Of such a repro's finding.
};

// Those at the paths, and in the folders among them. Throws UsageError or ParseError.
std::vector<ReplayEntry> read_entries(const std::vector<std::filesystem::path>& paths);

}  // namespace stridefuzz
