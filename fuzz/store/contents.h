#pragma once

#include <set>
#include <tuple>

#include "fuzz/store/code_report.h"
#include "fuzz/store/record.h"
#include "oracle/compare/local_tally.h"
#include "oracle/repro/repro.h"

namespace stridefuzz {

// A finding of the --known file that was met again.
struct MetAgain {
  std::optional<std::string> link;
  std::string note;
  uint64_t hits = 0;
};

// What became of the programs that one pipeline was given.
struct PipelineTally {
  uint64_t compared = 0;
  uint64_t refused = 0;
  uint64_t skipped = 0;
  uint64_t calls = 0;    // In those that were compared.
  uint64_t outputs = 0;  // The tensors that it gave.
  // Those whose values an exemption covered, in whole or in part.
  uint64_t unjudged_outputs = 0;
  uint64_t trials = 0;   // The times that a program was called and compared.
  uint64_t kernels = 0;  // Of blocks: those that were judged on their own inputs.
};

// The uses of one exemption in one pipeline.
struct NotCompared {
  uint64_t count = 0;   // Programs; for a known cause, calls.
  std::string example;  // A program, or the path of a case file.
  std::string message;  // Of that example.
};

// Of an exemption, by its name. Empty for one that this build lacks.
std::string_view meaning_of(const std::string& reason);

// What one source has cost and yielded.
struct SourceTally {
  uint64_t programs = 0;
  double cpu_seconds = 0;  // Of generating and checking them.
  uint64_t hits = 0;
  uint64_t bugs = 0;
};

// In seconds.
struct TimeSpent {
  double generating = 0;
  double checking = 0;
  double triage = 0;
  double retests = 0;
};

struct Totals {
  uint64_t programs = 0;
  uint64_t valid = 0;
  uint64_t nodes = 0;
  uint64_t unrepeatable = 0;
  double cpu_seconds = 0;
  double known_seconds = 0;
  std::map<std::string, PipelineTally> pipelines;
  TimeSpent time_spent;
};

// The work of one run, or of several.
struct Counts : Totals {
  uint64_t programs_digest = 0;
  std::set<std::string> missing_ops;
  std::map<std::string, SourceTally> sources;
  std::map<std::string, MetAgain> known;
  // By pipeline, exemption and Exempted::kind.
  std::map<std::array<std::string, 3>, NotCompared> not_compared;
  std::optional<CodeReport> code;  // With --coverage. Of several runs, that which reached most.
  std::vector<CheckedFunction> checked;
  std::vector<KernelResult> kernels;

  void add(const Counts& other);
};

struct StoredRun {
  std::string id;
  int64_t round = 0;
  std::string command;
  uint64_t seed = 0;
  double started_at = 0;  // Unix time.
  bool is_finished = false;
  Environment environment;  // Its version, device and `versions`.
  Counts counts;
};

// All that a scenario is made from, besides its source and its pipeline. A folder stores this to
// make the Python again, so that taking up another folder's hits runs no code of theirs.
struct ScenarioRecipe {
  uint64_t seed = 0;
  uint64_t number = 0;
  uint64_t turn = 0;
};

// A hit that waits for triage, or a finding that waits for its witness.
struct StoredJob {
  std::string symptom;
  std::string pipeline;
  bool dynamic = false;
  std::string kind;
  std::string program;  // Its text, which states its device and what else it was found with.
  std::string source;
  std::string origin;   // Of the folder from which it was merged, until a run here takes it up.
  std::string finding;  // Its id, once only the witness is left to do.
  double seen_at = 0;   // In CPU seconds of its run.
  std::optional<ScenarioRecipe> scenario;  // With one, the text is only there to be read.
  bool is_in_kernel = false;               // At the program's ends, rounding hides it.
};

using StoredJobs = std::map<std::string, StoredJob>;

// Those that are not yet findings.
uint64_t pending_in(const StoredJobs& jobs);

// How far a run had come.
struct Sample {
  std::string run;
  double at = 0;
  double cpu_seconds = 0;
  uint64_t cells = 0;
  uint64_t pairs = 0;
};

// Counts that only grow, by the folder in which they were made, subject and measure. So merging
// takes the greater of two, and can be repeated. The subject is an operator and the measure a
// layout class, or a finding and kHits.
using Tallies = std::map<std::tuple<std::string, std::string, std::string>, uint64_t>;
inline constexpr const char* kHits = "hits";

// By operator, how many operands of each layout class it was checked on.
using OperatorReach = std::map<std::string, std::array<uint64_t, kLayoutClassNames.size()>>;

// What a store holds, or what is to be added to one.
struct Contents {
  std::vector<StoredRun> runs;  // The oldest round first.
  std::vector<Sample> samples;
  std::map<std::string, Record> records;
  std::map<std::string, Files> files;  // By finding.
  Tallies tallies;
  std::vector<uint64_t> features;
  std::vector<std::string> corpus;  // Programs, the oldest first.
  StoredJobs jobs;
  // What is to be deleted, before the rest is added.
  std::set<std::string> finished_jobs;
  std::map<std::string, std::string> renamed;  // Findings, by their old ids. Their hits follow.
  std::string origin;                          // Of the store that it was loaded from.

  int64_t last_round() const { return runs.empty() ? 0 : runs.back().round; }
  // A round that was cut short goes on, so that its findings are still new.
  int64_t next_round() const;
  Counts counts_in(int64_t round) const;
  uint64_t programs_from(uint64_t seed) const;
  OperatorReach reach() const;
  uint64_t pending() const { return pending_in(jobs); }
  // With their hits, in the order for reading.
  std::vector<Record> listed(int64_t round) const;
};

double unix_time();

// What to commit to `own` so that it holds the sources too, with all of its records. Runs that it
// has not seen make a new round. If there are none, no finding's status changes.
Contents merged(const Contents& own, std::vector<Contents> sources);

}  // namespace stridefuzz
