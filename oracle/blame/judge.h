#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "oracle/blame/cause.h"
#include "oracle/blame/operand_condition.h"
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
  Operands operands;  // Of the blamed step, if there is one.
  Program program;
  std::vector<FactsByRole> eager;  // For each binding.
  // The blamed step is inside a call, and that call does not return the result that differs.
  bool is_at_inner_result = false;
  bool is_from_pack = false;  // It has not been seen alone yet.

  std::optional<Cause> in_base;  // As a campaign's base has it, if that shows the same here.
  // The bug has shown without these, in a program that was no good for a repro.
  Needs needless;
  bool keeps_operators = false;          // Minimising is to try no plainer one in place of any.
  std::vector<OperandCondition> avoids;  // Those of known bugs, for minimising to keep out of.
  bool is_minimal = false;    // Minimising has run out of reductions, and not out of time.
  MinimisingCost minimising;  // Since the program in which it was first seen.
};

// Of each call that may be to blame for the hit.
std::vector<OperandCondition> conditions_met_by(const Hit& hit);
// A digest of an error, which is empty for any other mismatch.
std::string wording_of(const Signature& signature);

struct Verdict {
  enum class Status : uint8_t {
    compared,
    refused,       // The pipeline declined on purpose.
    skipped,       // This release of PyTorch lacks the pipeline.
    invalid,       // Eager raised.
    unrepeatable,  // No result has one right value. Only layouts were compared.
    lost,          // The worker died in a run of our own, which says nothing about PyTorch.
  };

  Status status = Status::compared;
  std::optional<Error> reason;     // For invalid.
  std::vector<Hit> hits;           // At most one for each cause.
  std::vector<FactsByRole> eager;  // For each binding.
  std::chrono::duration<double> time_to_blame{};
  std::vector<Exempted> exempted;
  // Output tensors that the pipeline gave, under all bindings, and those with values left unjudged.
  uint64_t outputs = 0;
  uint64_t unjudged_outputs = 0;
  bool shows_harm = false;  // More than a layout differed, whatever is to blame for that.

  bool is_compared() const { return status == Status::compared; }
  // Under every binding, and with its backward.
  bool ran_whole() const {
    return is_compared() && std::ranges::none_of(exempted, [](const Exempted& x) {
             return x.why == Exemption::refused || x.why == Exemption::nothing_compiled ||
                    x.why == Exemption::no_guilty_step || x.why == Exemption::no_reference;
           });
  }
  // It is a sound program, whatever this pipeline made of it.
  bool may_suit_others() const { return status != Status::invalid && status != Status::lost; }
  // Takes over the hits of another pipeline in the same program.
  void add(const Verdict& other) {
    hits.insert(hits.end(), other.hits.begin(), other.hits.end());
    time_to_blame += other.time_to_blame;
  }
};

STRIDEFUZZ_ENUM(Verdict::Status, lost, compared, refused, skipped, invalid, unrepeatable)

// What there was to compare. The verdict has no hits.
Verdict status_of(const Report& report, const Target& target, const Program& program = {});
// If the report is from the mock GPU, none of the verdict's outputs had its values judged.
void count_mock_values(Verdict& verdict, const Report& report, const Target& target);
// For a program that the pipeline makes no promise about.
std::optional<Verdict> unpromised(const Program& program, const Target& target);

// Runs the program, compares it with eager, and blames each difference on a cause. A hit may name
// an earlier pipeline than `target`, if that one already diverges.
Verdict judge(Runner& runner, const Program& program, const Target& target);
// The same for a program that has been run.
Verdict judge(Runner& runner, const Program& program, const Target& target, const Report& report);

// A run in which a pipeline differed from eager.
struct FailedRun {
  const Program& program;
  Target target;
  size_t binding;
  const Run& run;
  std::vector<Mismatch> mismatches;
  std::vector<Exempted>& exempted;  // Blaming adds to it.
};

// Finds the causes behind the mismatches. One that merely follows from another gets no hit.
std::vector<Hit> blame(Runner& runner, const FailedRun& failed);

// Whether a step's first so many results have the right values, and the gravest mismatch is in
// another.
bool differs_only_past(size_t results, const std::vector<Mismatch>& mismatches);

// Takes the report of the programs side by side. Returns a verdict for each that this has cleared;
// the rest are to be judged alone. With `counts_exemptions`, one for values clears its program too.
std::vector<std::optional<Verdict>> cleared_by(const Report& report,
                                               const std::vector<Program>& programs,
                                               const Target& target,
                                               bool counts_exemptions = false);
// The same, after running them in one compile, or in several if one fails.
std::vector<std::optional<Verdict>> clear_together(Runner& runner,
                                                   const std::vector<Program>& programs,
                                                   const Target& target);

}  // namespace stridefuzz
