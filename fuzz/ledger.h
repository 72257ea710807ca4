#pragma once

#include <filesystem>
#include <functional>
#include <mutex>

#include "fuzz/summary.h"
#include "oracle/culprit.h"

namespace stridefuzz {

struct Repro {
  std::string extension;
  std::string text;
};

// What a campaign's jobs know together: the counts, the findings, and who is working on which
// cause. It keeps the campaign's folder up to date.
class Ledger {
 public:
  Ledger(std::filesystem::path folder, uint64_t seed, bool guesses_causes);

  void update(const std::function<void(Summary&)>& change);
  Summary summary();
  void save();
  bool guesses_causes() const { return guesses_causes_; }

  // Counts a hit. True if the caller is to minimise it, and then to report it, set it aside or
  // release it.
  bool claim(const Cause& cause);
  void release(const Cause& cause);
  bool is_reported(const std::string& id);

  // A hit with no operator to blame is taken for a cause that minimising has settled before, if it
  // has the same symptom and all that was essential to that one. Then it counts as a hit.
  void remember(const Specimen& minimised, const Cause& settled);
  std::optional<std::string> recognise(const Specimen& specimen);
  // Whether it has all that is essential to such a cause in the target, or in a pipeline below it.
  bool has_ingredients_of_a_finding(const Target& target, const Program& program);

  // Writes a repro that is yet to be confirmed, and returns its path.
  std::filesystem::path draft(const Finding& finding, const Repro& repro);
  void report(const Finding& finding, const Repro& repro);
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

  struct Settled {
    Hit hit;
    std::string id;
    Ingredients essentials;
  };

  Summary snapshot();

  const std::filesystem::path folder_;
  const bool guesses_causes_;
  std::mutex mutex_;
  Summary summary_;
  std::map<std::string, Entry> entries_;
  std::vector<Settled> settled_;
};

}  // namespace stridefuzz
