#pragma once

#include <atomic>
#include <functional>

#include "fuzz/bugs/skip_list.h"
#include "fuzz/campaign/retests.h"
#include "fuzz/schedule/code_coverage.h"
#include "fuzz/store/reached.h"
#include "fuzz/triage/triage.h"

namespace stridefuzz {

// What `run`, `sweep`, `check` and `watch` share: jobs with their workers, the ledger and triage.
// They differ in where the programs come from.
class Campaign {
 public:
  // Throws UsageError if the folder cannot be used.
  explicit Campaign(const RunSettings& settings);

  // Calls `work` in each job, then writes and prints the summary. Returns the exit code.
  int run(const std::function<void(Workers&)>& work);

  // Judges the program, and counts that for the target.
  Verdict judge(Workers& workers, const Program& program, const Target& target);
  // Its two steps, for a verdict that was reached in another way.
  Verdict beside_base(Workers& workers, Verdict verdict, const Program& program,
                      const Target& target);
  void count(const Verdict& verdict, const Program& program, const Target& target);

  // A search hands its hits over, and goes on. `target` is the one that was asked.
  void submit(Workers& workers, const Verdict& verdict, const Target& target, const Source* source);
  // Does as much triage and as many retests as the budget allows now.
  void serve(Workers& workers);
  // Checks the hit's program again without the calls of known bugs, and settles what that shows.
  Triaged settle_behind(Workers& workers, const Hit& hit, const Target& target);

  bool is_over() const { return Clock::now() >= deadline_; }
  Ledger& ledger() { return ledger_; }
  Scoreboard& counts() { return ledger_.counts; }
  Triage& triage() { return triage_; }
  SkipList& skip_list() { return skip_list_; }
  CodeCoverage& code() { return code_; }
  ReachedFunctions& reached() { return reached_; }
  // The summary is to say which of these lines have not run.
  void expect_to_run(NumbersByName lines) { lines_to_run_ = std::move(lines); }
  Progress& progress() { return ledger_.progress; }

 private:
  void watch();
  int conclude();
  void run_job(const Setup& setup, const std::function<void(Workers&)>& work);
  void introduce(Workers& workers);
  bool serve_triage(Workers& workers, Urgency least);
  Verdict judge_behind(Workers& workers, const Hit& hit, const Target& target);

  const RunSettings& settings_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point deadline_;
  // What is under way at the deadline gets a little longer.
  const Clock::duration grace_;
  Ledger ledger_;
  Triage triage_;
  Retests retests_;
  SkipList skip_list_;
  CodeCoverage code_;
  ReachedFunctions reached_{settings_.out};
  std::optional<NumbersByName> lines_to_run_;
  std::once_flag introduced_;
  Clock::time_point saved_ = start_;
  std::atomic<bool> was_stopped_ = false;
};

}  // namespace stridefuzz
