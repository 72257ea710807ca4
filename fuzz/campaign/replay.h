#pragma once

#include <filesystem>

#include "fuzz/store/entries.h"
#include "fuzz/store/known.h"
#include "fuzz/store/record.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

struct ReplaySettings {
  Setup setup;  // Unless it names pipelines, a program that names its own runs in those.
  std::vector<std::filesystem::path> paths;
  KnownFindings known;
  std::filesystem::path junit;
  bool doubts_passes = true;  // A finding that may pass by luck is tried until that is unlikely.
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
  bool is_untried = false;  // The pipeline of a finding that it expects did not compare all of it.
  std::vector<std::string> notes;
  std::set<std::string> ids;  // Of the findings that it shows.
  std::set<std::string> compared_in;
  std::optional<Hit> hit;  // By which it shows a finding that it expects.
};

NLOHMANN_JSON_SERIALIZE_ENUM(Replayed::Status,
                             {{Replayed::Status::passes, "ok"},
                              {Replayed::Status::fixed, "fixed"},
                              {Replayed::Status::still_fails, kStillFails},
                              {Replayed::Status::fails_differently, "fails differently"},
                              {Replayed::Status::regressed, "regressed"},
                              {Replayed::Status::skipped, "skipped"},
                              {Replayed::Status::invalid, "invalid"}})

// A finding is tried on the device that it was made on, unless a GPU is chosen for one that was
// made for a GPU. Any other entry runs on the chosen one.
std::string device_for(const ReplayEntry& entry, const std::string& chosen);

// The settings' own setup, with only the pipelines that the entries need.
Setup setup_for(const std::vector<ReplayEntry>& entries, const ReplaySettings& settings);

Replayed replay_entry(Workers& workers, const ReplayEntry& entry, const ReplaySettings& settings);

}  // namespace stridefuzz
