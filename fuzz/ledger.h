#pragma once

#include <filesystem>
#include <functional>
#include <mutex>

#include "fuzz/settings.h"
#include "fuzz/summary.h"

namespace stridefuzz {

// What a campaign's jobs know together: the counts, the findings, and who is working on which
// cause. It keeps the campaign's folder up to date.
class Ledger {
 public:
  explicit Ledger(const RunSettings& settings);

  void update(const std::function<void(Summary&)>& change);
  Summary summary();
  void save();
  bool guesses_causes() const { return settings_.guesses_causes; }
  const std::filesystem::path& folder() const { return settings_.out; }

  // Counts a hit. True if the caller is to minimise it, and then to report it, set it aside or
  // release it.
  bool claim(const Cause& cause);
  void release(const Cause& cause);
  // In this campaign, or in the --known file.
  bool is_reported(const std::string& id);
  bool is_known(const std::string& id) const { return settings_.known.contains(id); }

  // See Recogniser. A hit that is recognised is counted.
  void remember(const Pattern& pattern, const std::string& id);
  std::optional<std::string> recognise(const Specimen& specimen);
  Obstacles obstacles_in(const Program& program, const Target& target,
                         const std::vector<Target>& screened);

  // Its files have been written.
  void report(Reported reported);
  void set_aside(const Finding& finding, std::string reason);

 private:
  struct Entry {
    double first_seen_s = 0;
    uint64_t hits = 0;
    int attempts = 0;
    bool claimed = false;
    bool reported = false;

    // A cause that gives no repro from one program may from another, but it is not tried for ever.
    bool is_closed() const { return claimed || reported || attempts == 4; }
  };

  Summary snapshot();
  KnownFindings all_known() const;

  const RunSettings& settings_;
  std::mutex mutex_;
  Summary summary_;
  std::map<std::string, Entry> entries_;
  Recogniser recogniser_;
};

}  // namespace stridefuzz
