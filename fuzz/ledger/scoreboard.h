#pragma once

#include <functional>
#include <mutex>

#include "fuzz/report/summary.h"

namespace stridefuzz {

// The counts of a run, which all of its jobs add to.
class Scoreboard {
 public:
  void update(const std::function<void(Summary&)>& change);
  Summary summary();

  void count(const std::optional<Program>& program);
  // Once some pipeline has compared it.
  // Tallies the verdict, and lists it under the case.
  void count_case(const Program& listing, const Verdict& verdict, const Target& target,
                  const std::string& label, const std::set<std::string>& findings,
                  bool has_unconfirmed);
  void count_local(const LocalTally& tally, const std::string& label,
                   const std::optional<Origin>& call_site, uint64_t calls);
  void count_valid(const Program& program);
  // `file` is the case that the program stands for, if any.
  void tally(const Program& program, const Verdict& verdict, const Target& target,
             const std::string& file = "");
  void count_exempted(const Exempted& use, const Target& target, const Program& program,
                      const std::string& file = "", uint64_t times = 1);
  bool has_exempted(const Exempted& use, const Target& target);
  // Gives a reason for which no finding would not mean that all is well.
  void leave_open(std::string why);

 private:
  std::mutex mutex_;
  Summary summary_;
};

}  // namespace stridefuzz
