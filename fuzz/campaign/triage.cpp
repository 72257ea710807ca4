#include "fuzz/campaign/triage.h"

#include "fuzz/campaign/confirm.h"
#include "fuzz/campaign/finding_files.h"
#include "fuzz/os/process.h"
#include "oracle/reduce/minimise.h"
#include "oracle/witness/witness.h"

namespace stridefuzz {
namespace {

// A check takes seconds in Inductor, and the timeout for a hang, so there has to be an end. Once
// the blame is settled, the rest is polish.
constexpr std::chrono::seconds kTimeForBlame{90};
constexpr std::chrono::seconds kTimeForPolish{20};

// Nothing if the deadline came first.
std::optional<Specimen> minimised(Workers& workers, const Specimen& specimen, Depth depth,
                                  Clock::time_point deadline) {
  const auto enough =
      std::min(deadline, Clock::now() + (depth == Depth::full ? kTimeForPolish : kTimeForBlame));
  Minimised result = minimise(
      workers, specimen, [&] { return Clock::now() < enough; }, depth);
  // A worker's death cost the time that it took, and is not to be lost for the lack of it.
  if (!result.finished && Clock::now() >= deadline && !is_fatal(specimen.hit.cause.kind)) {
    return std::nullopt;
  }
  return std::move(result.specimen);
}

// `minimised` is null for a case as it is written.
Triaged confirm_claimed(Workers& workers, Ledger& ledger, Finding finding,
                        const Specimen* minimised) {
  if (!prove_failure(workers, finding, ledger.folder())) {
    ledger.set_aside(finding, "its repro did not fail in a fresh process");
    return {finding.id()};
  }
  const Environment environment = workers.environment(finding.target);
  try {
    if (minimised != nullptr) finding.condition = condition_of(workers, *minimised);
    prove_harm(workers, finding, ledger.folder());
  } catch (const Stopped&) {
    // It is a finding already, and is reported with what is known.
  }
  ledger.report(finding.id(), file_finding(finding, workers.setup(), environment));
  return {finding.id(), finding};
}

std::optional<Specimen> behind(Workers& workers, const Specimen& rough, const Program& whole) {
  if (!rough.hit.target.pipeline->is_in_engine()) return deeper_cause(workers, rough);
  return workers.setup().faults.empty() ? shown_by_pytorch_alone(workers, rough, whole)
                                        : std::nullopt;
}

Triaged give_up(Ledger& ledger, const Specimen& so_far, const Cause& cause,
                const char* reason = "time ran out before it was minimised") {
  ledger.set_aside({.cause = cause, .program = so_far.program}, reason);
  return {id_of(cause)};
}

// The blame is settled.
Triaged finish(Workers& workers, Ledger& ledger, const Specimen& rough,
               Clock::time_point deadline) {
  const Cause cause = settled_cause(rough);
  if (!ledger.claim(cause)) return {id_of(cause)};
  const std::optional<Specimen> smallest = minimised(workers, rough, Depth::full, deadline);
  if (!smallest) return give_up(ledger, rough, cause);
  std::optional<Finding> finding = make_finding(*smallest);
  if (!finding) {
    return give_up(ledger, *smallest, cause, "it does not show in the program's results");
  }
  finding->minimising = smallest->labour;
  if (finding->id() != id_of(cause)) {
    // With plainer operands, something has turned out to be needless.
    ledger.release(cause);
    ledger.remember(pattern_of(*smallest, *smallest), finding->id());
    if (!ledger.claim(finding->cause)) return {finding->id()};
  }
  return confirm_claimed(workers, ledger, *finding, &*smallest);
}

}  // namespace

Triaged triage(Workers& workers, Ledger& ledger, const Specimen& specimen,
               Clock::time_point deadline) {
  if (is_settled_at_once(specimen.hit.cause)) return finish(workers, ledger, specimen, deadline);
  if (const std::optional<std::string> known = ledger.recognise(specimen)) return {*known};

  const std::optional<Specimen> rough = minimised(workers, specimen, Depth::structure, deadline);
  if (!rough) return give_up(ledger, specimen, specimen.hit.cause);
  const Cause cause = settled_cause(*rough);
  // The owner of a case is to hear of an operator that is in it.
  if (specimen.hit.cause.op.empty() && !cause.op.empty() && !ledger.guesses_causes() &&
      std::ranges::count(specimen.program.calls, cause.op, &Call::op) == 0) {
    return triage(workers, ledger,
                  {specimen.program, specimen.hit, specimen.eager, /*keeps_operators=*/true},
                  deadline);
  }
  std::optional<Specimen> deeper = behind(workers, *rough, specimen.program);
  if (deeper) deeper->labour = rough->labour;
  Triaged triaged = deeper ? triage(workers, ledger, *deeper, deadline)
                           : finish(workers, ledger, *rough, deadline);
  ledger.remember(pattern_of(specimen, *rough), triaged.id);
  return triaged;
}

Triaged confirm(Workers& workers, Ledger& ledger, const Finding& finding) {
  return ledger.claim(finding.cause) ? confirm_claimed(workers, ledger, finding, nullptr)
                                     : Triaged{finding.id()};
}

}  // namespace stridefuzz
