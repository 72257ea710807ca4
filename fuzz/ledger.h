#pragma once

#include <filesystem>
#include <functional>
#include <mutex>

#include "fuzz/summary.h"

namespace stridefuzz {

struct Repro {
  std::string extension;
  std::string text;
};

// What a campaign's jobs know together: the counts, the findings, and who is working on which
// cause. It keeps the campaign's folder up to date.
class Ledger {
 public:
  Ledger(std::filesystem::path folder, uint64_t seed);

  void update(const std::function<void(Summary&)>& change);
  Summary summary();
  void save();

  // Counts a hit. True if the caller is to minimise it, and then to report it or set it aside.
  bool claim(const Cause& cause, const Program& program);
  // For a cause whose operator was not known until it was minimised. Counts as a hit.
  bool claim_minimised(const Cause& cause, const Cause& first_seen_as, const Program& program);

  // Writes a repro that is yet to be confirmed, and returns its path.
  std::filesystem::path draft(const Finding& finding, const Repro& repro);
  void report(const Finding& finding, const Repro& repro);
  void set_aside(const Cause& cause, const Program& program, std::string reason);

 private:
  struct Entry {
    double first_seen_s = 0;
    uint64_t hits = 0;
    int attempts = 0;
    bool claimed = false;
    bool reported = false;
  };

  bool claim_entry(const std::string& id);
  Summary snapshot();

  const std::filesystem::path folder_;
  std::mutex mutex_;
  Summary summary_;
  std::map<std::string, Entry> entries_;
  // For findings that were first seen with no operator to blame: how to know them again.
  std::multimap<Cause, std::pair<std::string, std::set<std::string>>> ids_and_ops_;
};

}  // namespace stridefuzz
