#include "fuzz/triage.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "oracle/culprit.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// A check takes seconds in Inductor, and the timeout for a hang, so there has to be an end. Once
// the blame is settled, the rest is polish.
constexpr std::chrono::seconds kTimeForBlame{90};
constexpr std::chrono::seconds kTimeForPolish{20};

// Where the native pipeline disagrees with eager, LibTorch may be the one that is wrong. If PyTorch
// disagrees with itself in the same way, that is the finding. Python draws other data, on which
// the minimised program may be too near the tolerance, so the whole one is tried as well.
std::optional<Specimen> shown_by_pytorch_alone(Workers& workers, const Specimen& whole,
                                               const Program& minimised) {
  const Kind kind = whole.hit.cause.kind;
  // Any program may meet one of PyTorch's wrong layouts, so those would explain nothing.
  if (!whole.hit.target.is("native") || !workers.setup().faults.empty() || kind > Kind::value) {
    return std::nullopt;
  }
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

// Nothing if the deadline came first.
std::optional<Specimen> minimised(Workers& workers, const Specimen& specimen, Depth depth,
                                  Clock::time_point deadline) {
  const auto enough =
      std::min(deadline, Clock::now() + (depth == Depth::full ? kTimeForPolish : kTimeForBlame));
  Minimised result = minimise(
      workers, specimen, [&] { return Clock::now() < enough; }, depth);
  // A worker's death cost the time that it took, and is not to be lost for the lack of it.
  const bool is_fatal = specimen.hit.cause.kind <= Kind::hang;
  if (!result.finished && Clock::now() >= deadline && !is_fatal) return std::nullopt;
  return std::move(result.specimen);
}

Triaged confirm_claimed(Workers& workers, Ledger& ledger, const Finding& finding) {
  const Repro repro = repro_of(finding, workers);
  if (!workers.confirms(ledger.draft(finding, repro), finding.target)) {
    ledger.set_aside(finding, "its repro did not fail in a fresh process");
    return {finding.id()};
  }
  ledger.report(finding, repro);
  return {finding.id(), finding};
}

}  // namespace

Triaged triage(Workers& workers, Ledger& ledger, const Specimen& specimen,
               Clock::time_point deadline) {
  const auto give_up = [&](const Specimen& so_far, const Cause& cause,
                           const char* reason) -> Triaged {
    ledger.set_aside({.cause = cause, .program = so_far.program}, reason);
    return {id_of(cause)};
  };
  constexpr const char* kLate = "time ran out before it was minimised";
  const bool is_placed = !specimen.hit.cause.op.empty();
  if (const std::optional<std::string> known =
          is_placed ? std::nullopt : ledger.recognise(specimen)) {
    return {*known};
  }

  const std::optional<Specimen> rough =
      is_placed ? specimen : minimised(workers, specimen, Depth::structure, deadline);
  if (!rough) return give_up(specimen, specimen.hit.cause, kLate);
  const Cause cause = settled_cause(*rough);
  // The owner of a case is to hear of an operator that is in it.
  if (!is_placed && !cause.op.empty() && !ledger.guesses_causes() &&
      std::ranges::count(specimen.program.calls, cause.op, &Call::op) == 0) {
    return triage(workers, ledger,
                  {specimen.program, specimen.hit, specimen.eager, /*keeps_operators=*/true},
                  deadline);
  }
  if (!is_placed) ledger.remember(*rough, cause);
  if (!ledger.claim(cause)) return {id_of(cause)};

  const std::optional<Specimen> smallest = minimised(workers, *rough, Depth::full, deadline);
  if (!smallest) return give_up(*rough, cause, kLate);
  if (const auto pytorchs = shown_by_pytorch_alone(workers, specimen, smallest->program)) {
    ledger.release(cause);
    return triage(workers, ledger, *pytorchs, deadline);
  }
  const std::optional<Finding> finding = make_finding(*smallest);
  if (!finding) return give_up(*smallest, cause, "it does not show in the program's results");
  if (finding->id() == id_of(cause)) return confirm_claimed(workers, ledger, *finding);

  // With plainer operands, a call has turned out to be needless.
  ledger.release(cause);
  ledger.remember(*smallest, finding->cause);
  return confirm(workers, ledger, *finding);
}

Triaged confirm(Workers& workers, Ledger& ledger, const Finding& finding) {
  return ledger.claim(finding.cause) ? confirm_claimed(workers, ledger, finding)
                                     : Triaged{finding.id()};
}

}  // namespace stridefuzz
