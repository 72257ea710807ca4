#pragma once

#include <filesystem>

#include "fuzz/workers/workers.h"

namespace stridefuzz {

inline constexpr std::string_view kStillFails = "still fails";

// A stored program, or a repro that has none.
struct ReplayEntry {
  std::filesystem::path path;
  std::optional<Program> program;
};

struct Replayed {
  enum class Status : uint8_t {
    passes,
    fixed,
    still_fails,
    fails_differently,
    regressed,
    skipped,
    invalid
  };

  Status status = Status::skipped;
  bool is_failure = false;  // It shows a finding that nobody has accepted.
  std::vector<std::string> notes;
};

std::string_view name_of(Replayed::Status status);

// Throws UsageError or ParseError.
std::vector<ReplayEntry> read_entries(const std::vector<std::filesystem::path>& paths);

// The settings' own setup, with only the pipelines that the entries need.
Setup setup_for(const std::vector<ReplayEntry>& entries, const ReplaySettings& settings);

Replayed replay_entry(Workers& workers, const ReplayEntry& entry, const ReplaySettings& settings);

bool is_repro(const std::filesystem::path& path);

}  // namespace stridefuzz
