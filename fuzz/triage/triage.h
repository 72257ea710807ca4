#pragma once

#include <atomic>

#include "fuzz/ledger/ledger.h"
#include "fuzz/sources/scenarios.h"
#include "fuzz/triage/identify.h"
#include "fuzz/triage/queue.h"
#include "fuzz/workers/workers.h"

namespace stridefuzz {

struct Triaged {
  std::set<std::string> ids;  // Of findings, old and new.
  bool has_unconfirmed = false;

  void add(Triaged other) {
    ids.merge(other.ids);
    has_unconfirmed = has_unconfirmed || other.has_unconfirmed;
  }
};

// Takes a run's hits to findings: locate, bucket, minimise, confirm, witness. A search hands its
// hits to a queue that is stored in the folder. A command that answers one question waits for each.
class Triage {
 public:
  // No step begins after `end`.
  Triage(Ledger& ledger, Clock::time_point end) : ledger_(ledger), end_(end) {}

  Triaged settle(Workers& workers, const Verdict& verdict);
  // For a case as it is written. Its trigger is the cause as it was first seen, if that is given.
  Triaged settle(Workers& workers, Finding finding, std::optional<Cause> as_seen = {},
                 const StoredJob* job = nullptr);

  // Counts the hits that need no run to be told, and queues the rest. Returns whether the first
  // hit has to wait.
  bool submit(Workers& workers, const Verdict& verdict, const Source* source);
  void submit(Workers& workers, const ScenarioRecipe& recipe, const Source& source,
              const Target& target, ScenarioVerdict verdict);
  // For a program that agrees with eager at its ends, while a kernel does not on its own inputs.
  void submit(Workers& workers, const Program& program, const Source& source, const Target& target,
              const LocalMismatch& mismatch);
  // Queues the jobs of earlier runs that this one can take up. The others go on waiting.
  void inherit(Workers& workers);

  struct Served {
    std::optional<Hit> hit;  // As it was seen, if its bug is now known.
    const Source* source = nullptr;
  };
  // Works on the next job of at least this urgency, if there is one and the budget allows.
  std::optional<Served> serve(Workers& workers, Urgency least);
  // At the end: counts the hits that wait and whose bugs are known by now.
  void sweep();

  // In a campaign that is about a backend or an exporter, PyTorch's own bugs are only listed.
  bool is_listed_apart(const Hit& hit);

 private:
  bool is_passed_over(const Hit& hit, const Cause& cause, bool is_settled);
  bool is_pytorchs_own(const Hit& hit) const;
  std::optional<std::string> told_at_once(Workers& workers, const Hit& hit);
  // Keeps the hit's program if it is a further trigger of its bug. Returns the bug's id.
  std::optional<std::string> noted(Workers& workers, const Hit& hit,
                                   const std::optional<Bugs::Bucket>& bucket);
  // Nothing if it was interrupted. `job.hit` is then as far as it has come.
  std::optional<std::string> work_on(Workers& workers, TriageJob& job,
                                     const std::function<bool()>& may_go_on);
  Served advance(Workers& workers, TriageJob job, const std::function<bool()>& may_go_on);
  // Counts the known bugs in it and takes them out. Returns whether a mismatch is left.
  bool is_news(Workers& workers, Scenario& scenario, ScenarioVerdict& verdict,
               const Target& target);
  void work_on_scenario(Workers& workers, const TriageJob& job);
  void work_on_kernel(Workers& workers, const TriageJob& job);
  bool enqueue(TriageJob job);
  void finish(const std::string& job);
  void resume(Workers& workers, const TriageJob& job);
  void confirm(Workers& workers, Finding finding, const Hit* minimised, const StoredJob& job);
  void add_witness(Workers& workers, const std::string& id, std::vector<Hit> hits);
  void announce(const Record& record, const StoredJob& job);
  void count_time_on(const std::string& id, std::chrono::duration<double> time);

  Ledger& ledger_;
  const Clock::time_point end_;
  TriageQueue queue_;
  std::atomic<uint64_t> announced_ = 0;
};

}  // namespace stridefuzz
