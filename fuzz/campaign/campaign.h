#pragma once

#include <atomic>
#include <functional>

#include "fuzz/campaign/ledger.h"
#include "fuzz/campaign/settings.h"
#include "fuzz/campaign/triage.h"
#include "fuzz/os/process.h"
#include "fuzz/report/display.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

// The hits in one program.
struct Catch {
  std::vector<Specimen> specimens;
  std::chrono::duration<double> cost{};  // Beyond that of a program without any.

  void add(const Program& program, const Verdict& verdict);
};

// What `run`, `sweep` and `check` share: jobs with their workers, the counts, the findings and the
// folder. They differ in where the programs come from.
class Campaign {
 public:
  // Throws UsageError if the folder cannot be used.
  explicit Campaign(const RunSettings& settings);

  // Calls `work` in each job, then writes and prints the summary. Returns the exit code.
  int run(const std::function<void(Workers&)>& work);

  // Judges the program, and counts that for the target.
  Verdict judge(Workers& workers, const Program& program, const Target& target);
  void tally(const Program& program, Verdict::Status status, const Target& target);
  // `valid`: some target has compared or refused it.
  void count(const std::optional<Program>& program, bool valid);
  // Takes each cause to a finding. Returns the findings' ids, old and new.
  std::set<std::string> pursue(Workers& workers, const Catch& caught);
  void announce(const Finding& finding);

  bool is_over() const { return Clock::now() >= deadline_; }
  Ledger& ledger() { return ledger_; }
  Progress& progress() { return progress_; }

 private:
  void watch();
  int conclude();
  void run_job(const Setup& setup, const std::function<void(Workers&)>& work);
  void introduce(Workers& workers);
  void retest_inherited(Workers& workers);
  Triaged triage_or_set_aside(Workers& workers, const Specimen& specimen);

  const RunSettings& settings_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point deadline_;
  Ledger ledger_;
  Progress progress_;
  std::once_flag introduced_;
  Clock::time_point saved_ = start_;
  std::atomic<uint64_t> announced_ = 0;
};

bool is_valid(const Verdict& verdict);

}  // namespace stridefuzz
