#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "fuzz/store/record.h"

namespace stridefuzz {

// A stored program, or else a repro that has none.
struct ReplayEntry {
  std::filesystem::path path;  // As it is shown.
  std::optional<Program> program;
  std::string id;               // Of a repro's finding.
  std::filesystem::path repro;  // The script to run, if there is one.
  bool is_named = false;        // It was asked for by name, and not as one of a folder's.
  bool needs_consent = false;   // Its script lies in a folder, and may be somebody else's.
  Prerequisites prerequisites;
  // They are all that it had. Those of an earlier release are only what its repro and record show.
  bool states_prerequisites = false;
  std::string device;                 // Where its finding was made. Empty if it states neither.
  std::vector<ReplayEntry> triggers;  // The finding's further programs.
  std::shared_ptr<const void> copy;   // Keeps files that were taken from a database.
};

// Those at the paths, and in the folders among them. Throws UsageError or ParseError.
std::vector<ReplayEntry> read_entries(const std::vector<std::filesystem::path>& paths);

// A finding as a database holds it, whatever has become of its files.
ReplayEntry stored_entry(const Record& record, const Files& files);

}  // namespace stridefuzz
