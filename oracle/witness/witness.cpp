#include "oracle/witness/witness.h"

#include <algorithm>

#include "program/validate.h"

namespace stridefuzz {
namespace {

std::optional<Mismatch> harm_in(Runner& runner, const Program& program, const Target& target) {
  const Report report = runner.run(program, target);
  if (status_of(report, target).status != Verdict::Status::compared) return std::nullopt;
  for (const Mismatch& mismatch : find_mismatches(report, target)) {
    if (mismatch.kind == Kind::error || mismatch.kind == Kind::value) return mismatch;
  }
  return std::nullopt;
}

using Holds = std::function<bool(const Witness&)>;

std::optional<Witness> try_in(Runner& runner, const Continuation& continuation,
                              const Target& target, const Holds& holds) {
  if (validate(continuation.program)) return std::nullopt;
  const Program program = tidied(continuation.program);
  const std::optional<Mismatch> harm = harm_in(runner, program, target);
  if (!harm) return std::nullopt;
  // An error while tracing comes with the default backend too, and costs no compile there.
  Witness witness{program, Target::default_compiler(target.dynamic), *harm, continuation.words,
                  continuation.is_caveat};
  if (continuation.stops_tracing && harm->kind == Kind::error && holds(witness)) return witness;
  witness.target = target;
  return holds(witness) ? std::optional(witness) : std::nullopt;
}

}  // namespace

std::optional<Witness> find_witness(Runner& runner, const Finding& finding, const Holds& holds) {
  const Target& origin = finding.target;
  if (origin.pipeline->witness_backend.empty() || !finding.case_source.empty() ||
      is_fatal(finding.cause.kind) || finding.cause.kind == Kind::accepts ||
      finding.is_own_witness()) {
    return std::nullopt;
  }
  Target target = Target::of(origin.pipeline->witness_backend, origin.dynamic);
  if (!is_metadata(finding.cause.kind)) {
    return try_in(runner, {finding.program, "the same program"}, target, holds);
  }

  std::vector<Continuation> continuations = continuations_of(finding.program, finding.evidence);
  const std::vector<Mismatch> without_any =
      find_mismatches(runner.run(finding.program, target), target);
  // What goes wrong without a continuation is another bug.
  if (!without_any.empty() && !is_metadata(without_any[0].kind)) return std::nullopt;
  if (origin.pipeline->exposure == Exposure::steps && finding.phase == Phase::forward &&
      without_any.empty()) {
    // The backend does not use the rule. With symbolic sizes, fake tensors may.
    target = Target::of(Target::layout_predictor().pipeline->witness_backend, /*dynamic=*/true);
    std::erase_if(continuations, [](const Continuation& c) { return !c.stops_tracing; });
  }
  for (const Continuation& continuation : continuations) {
    if (auto witness = try_in(runner, continuation, target, holds)) return witness;
  }
  return std::nullopt;
}

Target first_failing_backend(Runner& runner, const Program& program, const Target& target,
                             Kind kind) {
  for (const std::string_view name : target.pipeline->earlier_backends) {
    const Target earlier = Target::of(name, target.dynamic);
    if (std::ranges::count(find_mismatches(runner.run(program, earlier), earlier), kind,
                           &Mismatch::kind) > 0) {
      return earlier;
    }
  }
  return target;
}

}  // namespace stridefuzz
