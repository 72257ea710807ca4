#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "oracle/blame/cause.h"
#include "oracle/compare/observation.h"

namespace stridefuzz {

struct MinimisingCost {
  uint64_t checks = 0;
  double seconds = 0;
};

// A program that shows a cause.
struct Hit {
  Cause cause;
  Target target;
  Phase phase = Phase::forward;
  size_t binding = 0;
  std::optional<size_t> call;  // The program's call that is to blame, where that is known.
  // The difference as a caller of the program sees it, if one can. A repro needs this.
  std::optional<Mismatch> evidence;
  // A program that calls the blamed operator directly, where that is a sound way to show it.
  std::optional<Program> direct_call;
  std::optional<Rule> rule;
  Program program;
  std::vector<FactsByRole> eager;  // For each binding.

  bool keeps_operators = false;  // Minimising is to try no plainer one in place of any.
  bool is_minimal = false;       // Minimising has run out of reductions, and not out of time.
  MinimisingCost minimising;     // Since the program in which it was first seen.
};

struct Verdict {
  enum class Status : uint8_t {
    compared,
    refused,       // The pipeline declined on purpose.
    skipped,       // This release of PyTorch lacks the pipeline.
    invalid,       // Eager raised.
    unrepeatable,  // Eager did not give the same values twice. Only layouts were compared.
    lost,          // The worker died in a run of our own, which says nothing about PyTorch.
  };

  Status status = Status::compared;
  std::optional<Error> reason;     // For refused, skipped and invalid.
  std::vector<Hit> hits;           // At most one for each cause.
  std::vector<FactsByRole> eager;  // For each binding.
  std::chrono::duration<double> time_to_blame{};

  // Eager ran it, and the pipeline was compared or declined.
  bool is_valid() const { return status == Status::compared || status == Status::refused; }
  // Takes over the hits of another pipeline in the same program.
  void add(const Verdict& other) {
    hits.insert(hits.end(), other.hits.begin(), other.hits.end());
    time_to_blame += other.time_to_blame;
  }
};

STRIDEFUZZ_ENUM(Verdict::Status, lost, compared, refused, skipped, invalid, unrepeatable)

// Whether there is anything to compare. The verdict has no hits.
Verdict status_of(const Report& report, const Target& target);

// Runs the program, compares it with eager, and blames each difference on a cause. A hit may name
// an earlier pipeline than `target`, if that one already diverges.
Verdict judge(Runner& runner, const Program& program, const Target& target);

// A run in which a pipeline differed from eager.
struct FailedRun {
  const Program& program;
  Target target;
  size_t binding;
  const Run& run;
  std::vector<Mismatch> mismatches;
};

// Finds the causes behind the mismatches. One that merely follows from another gets no hit.
std::vector<Hit> blame(Runner& runner, const FailedRun& failed);

// Runs the programs side by side, in one compile. Returns for each whether that has cleared it; the
// rest are to be judged alone.
std::vector<bool> clear_together(Runner& runner, const std::vector<Program>& programs,
                                 const Target& target);

}  // namespace stridefuzz
