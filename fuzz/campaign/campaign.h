#pragma once

#include <atomic>
#include <functional>

#include "fuzz/campaign/backlog.h"
#include "fuzz/campaign/ledger.h"
#include "fuzz/campaign/settings.h"
#include "fuzz/campaign/triage.h"
#include "fuzz/os/process.h"
#include "fuzz/report/display.h"
#include "fuzz/search/code_coverage.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

// What `run`, `sweep` and `check` share: jobs with their workers, the counts, the findings and the
// folder. They differ in where the programs come from.
class Campaign {
 public:
  // Throws UsageError if the folder cannot be used.
  // `on_finding` hears of each new one.
  explicit Campaign(const RunSettings& settings,
                    std::function<void(const Record&)> on_finding = {});

  // Calls `work` in each job, then writes and prints the summary. Returns the exit code.
  int run(const std::function<void(Workers&)>& work);

  // Judges the program, and counts that for the target.
  Verdict judge(Workers& workers, const Program& program, const Target& target);
  // `file` is the case that the program stands for, if any.
  void tally(const Program& program, const Verdict& verdict, const Target& target,
             const std::string& file = "");
  void count_exempted(const Exempted& use, const Target& target, const Program& program,
                      const std::string& file = "", uint64_t times = 1);
  void count(const std::optional<Program>& program);
  // Once some pipeline has compared it.
  void count_valid(const Program& program);

  struct Triaged {
    std::set<std::string> ids;  // Of findings, old and new.
    bool has_unconfirmed = false;

    void add(Triaged other) {
      ids.merge(other.ids);
      has_unconfirmed = has_unconfirmed || other.has_unconfirmed;
    }
  };
  // Takes the cause of each hit to a finding.
  Triaged triage(Workers& workers, const Verdict& verdict);
  // The same, but in a timed run some may have to wait for their turn.
  void triage_in_turn(Workers& workers, const Verdict& verdict);
  // A pipeline that hides its nodes shows one cause of a program at a time. This checks the rest
  // again, without the calls of causes that have been settled.
  Triaged look_behind(Workers& workers, const Hit& hit, const Target& target);

  bool is_over() const { return Clock::now() >= deadline_; }
  Ledger& ledger() { return ledger_; }
  CodeCoverage& code() { return code_; }
  Progress& progress() { return progress_; }

 private:
  void watch();
  int conclude();
  void run_job(const Setup& setup, const std::function<void(Workers&)>& work);
  void introduce(Workers& workers);
  void retest_inherited(Workers& workers);
  void announce(const Record& record);
  Verdict judge_beside_base(Workers& workers, const Program& program, const Target& target);
  void leave_unminimised(const Verdict& verdict);
  std::string triage_or_set_aside(Workers& workers, const Hit& hit);

  const RunSettings& settings_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point deadline_;
  const std::function<void(const Record&)> on_finding_;
  Ledger ledger_;
  Backlog backlog_;
  CodeCoverage code_;
  Progress progress_;
  std::once_flag introduced_;
  Clock::time_point saved_ = start_;
  std::atomic<bool> was_stopped_ = false;
  std::atomic<uint64_t> announced_ = 0;
};

}  // namespace stridefuzz
