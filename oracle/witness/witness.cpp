#include "oracle/witness/witness.h"

#include <algorithm>

#include "program/validate.h"

namespace stridefuzz {
namespace {

// It has Inductor's decompositions, without the cost of generating code.
constexpr std::string_view kLikeInductor = "backend:aot_eager_decomp_partition";

std::optional<Mismatch> harm_in(Runner& runner, const Program& program, const Target& target) {
  const Report report = runner.run(program, target);
  if (status_of(report).status != Verdict::Status::compared) return std::nullopt;
  for (const Mismatch& mismatch : find_mismatches(report, target)) {
    if (mismatch.kind == Kind::error || mismatch.kind == Kind::value) return mismatch;
  }
  return std::nullopt;
}

// The cheapest backend that uses what the finding's pipeline does.
Target backend_for(const Target& target) {
  if (target.is("decomp") || target.is("export") || target.is("inductor")) {
    return Target::of(kLikeInductor, target.dynamic);
  }
  return target.pipeline->is_compiler() ? target : Target::of("aot_eager", target.dynamic);
}

using Holds = std::function<bool(const Witness&)>;

std::optional<Witness> try_in(Runner& runner, const Continuation& continuation,
                              const Target& target, const Holds& holds) {
  if (validate(continuation.program)) return std::nullopt;
  const Program program = tidied(continuation.program);
  const std::optional<Mismatch> harm = harm_in(runner, program, target);
  if (!harm) return std::nullopt;
  // An error while tracing comes with the default backend too, and costs no compile there.
  Witness witness{program, Target::of("inductor", target.dynamic), *harm, continuation.words,
                  continuation.is_caveat};
  if (continuation.stops_tracing && harm->kind == Kind::error && holds(witness)) return witness;
  witness.target = target;
  return holds(witness) ? std::optional(witness) : std::nullopt;
}

}  // namespace

std::optional<Witness> find_witness(Runner& runner, const Finding& finding, const Holds& holds) {
  const Target& origin = finding.target;
  const bool is_beneath_tracing =
      origin.is("native") || origin.is("relayout") || origin.is("eager");
  if (is_beneath_tracing || !finding.case_source.empty() || is_fatal(finding.cause.kind) ||
      finding.is_own_witness()) {
    return std::nullopt;
  }
  Target target = backend_for(origin);
  if (!is_metadata(finding.cause.kind)) {
    return try_in(runner, {finding.program, "the same program"}, target, holds);
  }

  std::vector<Continuation> continuations = continuations_of(finding.program, finding.evidence);
  const std::vector<Mismatch> without_any =
      find_mismatches(runner.run(finding.program, target), target);
  // What goes wrong without a continuation is another fault.
  if (!without_any.empty() && !is_metadata(without_any[0].kind)) return std::nullopt;
  if (origin.is("decomp") && finding.phase == Phase::forward && without_any.empty()) {
    // Inductor does not use the decomposition. With symbolic sizes, fake tensors may.
    target = Target::of("aot_eager", true);
    std::erase_if(continuations, [](const Continuation& c) { return !c.stops_tracing; });
  }
  for (const Continuation& continuation : continuations) {
    if (auto witness = try_in(runner, continuation, target, holds)) return witness;
  }
  return std::nullopt;
}

std::string first_failing_backend(Runner& runner, const Program& program, const Target& target,
                                  Kind kind) {
  for (const std::string_view name :
       {std::string_view("backend:eager"), std::string_view("aot_eager"), kLikeInductor}) {
    const Target earlier = Target::of(name, target.dynamic);
    // Another backend than Inductor has decompositions of its own.
    if (earlier == target || (name == kLikeInductor && !target.is("inductor"))) break;
    if (std::ranges::count(find_mismatches(runner.run(program, earlier), earlier), kind,
                           &Mismatch::kind) > 0) {
      return earlier.pipeline->backend;
    }
  }
  return target.pipeline->backend;
}

}  // namespace stridefuzz
