#include "fuzz/triage.h"

namespace stridefuzz {
namespace {

// Each check of a hang waits for the timeout, so there has to be an end.
constexpr std::chrono::seconds kMinimisingTime{90};

}  // namespace

std::optional<Finding> triage(PythonRunner& runner, Ledger& ledger, const Specimen& specimen,
                              Clock::time_point deadline) {
  const Cause& cause = specimen.hit.cause;
  if (!ledger.claim(cause, specimen.program)) return std::nullopt;

  const Clock::time_point enough = std::min(deadline, Clock::now() + kMinimisingTime);
  const Minimised minimised = minimise(runner, specimen, [&] { return Clock::now() < enough; });
  const Program& program = minimised.specimen.program;
  // A worker's death cost the time that it took, and is not to be lost for the lack of it.
  const bool is_fatal = cause.kind == Kind::crash || cause.kind == Kind::hang;
  if (!minimised.finished && Clock::now() >= deadline && !is_fatal) {
    ledger.set_aside(cause, program, "time ran out before it was minimised");
    return std::nullopt;
  }
  std::optional<Finding> finding = make_finding(minimised.specimen);
  if (!finding) {
    ledger.set_aside(cause, program, "it does not show in the program's results");
    return std::nullopt;
  }
  if (cause.op.empty() && !ledger.claim_minimised(finding->cause, cause, program)) return {};

  const std::string repro = write_repro(*finding, runner.environment());
  if (!runner.confirms(ledger.draft(*finding, repro))) {
    ledger.set_aside(finding->cause, program, "its repro did not fail in a fresh process");
    return std::nullopt;
  }
  ledger.report(*finding, repro);
  return finding;
}

}  // namespace stridefuzz
