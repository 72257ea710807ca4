#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "oracle/blame/cause.h"
#include "oracle/compare/observation.h"

namespace stridefuzz {

// One program's showing of one cause.
struct Hit {
  Cause cause;
  Target target;
  Phase phase = Phase::forward;
  size_t binding = 0;
  std::optional<size_t> call;  // The program's call that is at fault, where that is known.
  // The difference as a caller of the program sees it, if one can. A repro needs this.
  std::optional<Mismatch> evidence;
  // A program that calls the blamed operator directly, where that is a sound way to show it.
  std::optional<Program> direct_call;
  std::optional<Rule> rule;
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
};

std::string_view name_of(Verdict::Status status);

// Whether there is anything to compare. The verdict has no hits.
Verdict status_of(const Report& report, const Target& target);

// Runs the program, compares it with eager, and blames each difference on a cause. A hit may name
// an earlier pipeline than `target`, if that one already diverges.
Verdict judge(Runner& runner, const Program& program, const Target& target);

}  // namespace stridefuzz
