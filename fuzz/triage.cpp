#include "fuzz/triage.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "program/text.h"

namespace stridefuzz {
namespace {

// Each check of a hang waits for the timeout, so there has to be an end.
constexpr std::chrono::seconds kMinimisingTime{90};

// Where the native pipeline disagrees with eager, LibTorch may be the one that is wrong. If PyTorch
// disagrees with itself in the same way, that is the finding. Python draws other data, on which
// the minimised program may be too near the tolerance, so the whole one is tried as well.
std::optional<Specimen> shown_by_pytorch_alone(Workers& workers, const Specimen& whole,
                                               const Program& minimised) {
  const Kind kind = whole.hit.cause.kind;
  // Any program may meet one of PyTorch's wrong layouts, so those would explain nothing.
  if (!whole.hit.target.is("native") || !workers.setup().faults.empty() || kind > Kind::value)
    return std::nullopt;
  for (const char* pipeline : {"relayout", "decomp", "aot_eager"}) {
    for (const Program* program : {&minimised, &whole.program}) {
      const Verdict verdict = judge(workers, *program, Target::of(pipeline));
      for (const Hit& hit : verdict.hits) {
        if (hit.cause.kind == kind) return Specimen{*program, hit, verdict.eager};
      }
    }
  }
  return std::nullopt;
}

Repro repro_of(const Finding& finding, Workers& workers) {
  const Environment environment = workers.environment(finding.target);
  if (!finding.target.is("native")) return {".py", write_repro(finding, environment)};
  return {std::string(kProgramExtension),
          fmt::format("# {}.\n# stridefuzz replay {} repro{}\n{}", finding.title,
                      fmt::join(native_replay_options(workers.setup(), environment), " "),
                      kProgramExtension, to_text(finding.program))};
}

}  // namespace

std::optional<Finding> triage(Workers& workers, Ledger& ledger, const Specimen& specimen,
                              Clock::time_point deadline) {
  const Cause& cause = specimen.hit.cause;
  if (!ledger.claim(cause, specimen.program)) return std::nullopt;

  const Clock::time_point enough = std::min(deadline, Clock::now() + kMinimisingTime);
  const Minimised minimised = minimise(workers, specimen, [&] { return Clock::now() < enough; });
  const Program& program = minimised.specimen.program;
  // A worker's death cost the time that it took, and is not to be lost for the lack of it.
  const bool is_fatal = cause.kind == Kind::crash || cause.kind == Kind::hang;
  if (!minimised.finished && Clock::now() >= deadline && !is_fatal) {
    ledger.set_aside(cause, program, "time ran out before it was minimised");
    return std::nullopt;
  }
  if (const auto pytorchs = shown_by_pytorch_alone(workers, specimen, program)) {
    return triage(workers, ledger, *pytorchs, deadline);
  }
  std::optional<Finding> finding = make_finding(minimised.specimen);
  if (!finding) {
    ledger.set_aside(cause, program, "it does not show in the program's results");
    return std::nullopt;
  }
  if (cause.op.empty() && !ledger.claim_minimised(finding->cause, cause, program)) return {};

  const Repro repro = repro_of(*finding, workers);
  if (!workers.confirms(ledger.draft(*finding, repro), finding->target)) {
    ledger.set_aside(finding->cause, program, "its repro did not fail in a fresh process");
    return std::nullopt;
  }
  ledger.report(*finding, repro);
  return finding;
}

}  // namespace stridefuzz
