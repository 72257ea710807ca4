#include "oracle/witness/witness.h"

#include <algorithm>

#include "program/validate.h"

namespace stridefuzz {
namespace {

std::optional<Mismatch> harm_in(Runner& runner, const Program& program, const Target& target) {
  const Report report = runner.run(program, target);
  if (status_of(report, target).status != Verdict::Status::compared) return std::nullopt;
  for (const Mismatch& mismatch : find_mismatches(report, target)) {
    if (mismatch.kind == Kind::error || is_silent(mismatch.kind)) return mismatch;
  }
  return std::nullopt;
}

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

// By default, a size becomes symbolic once it has changed.
Program after_other_sizes(Program program) {
  if (program.bindings.size() > 1) return program;
  program.bindings.push_back(program.bindings[0]);
  for (Input& input : program.inputs) {
    if (!std::holds_alternative<Arrangement>(input.layout)) continue;
    for (Size& size : input.sizes) {
      const int64_t own = evaluate(size, program.bindings[1]);
      if (own > 1) size = program.size_with_values({own + 1, own});
    }
  }
  return program;
}

}  // namespace

std::optional<Witness> find_witness(Runner& runner, const Finding& finding, const Holds& holds) {
  const Target& origin = finding.target;
  if (origin.pipeline->kin.witness_backend.empty() || finding.subject.is_case() ||
      is_fatal(finding.cause.kind) || finding.cause.kind == Kind::accepts ||
      finding.is_own_witness()) {
    return std::nullopt;
  }
  Target target = Target::of(origin.pipeline->kin.witness_backend, origin.dynamic);
  if (!is_metadata(finding.cause.kind)) {
    const Continuation same{finding.subject.program(), "the same program"};
    if (auto witness = try_in(runner, same, target, holds)) return witness;
    // Inductor has its own copy of some rules, with the same mistakes.
    if (!is_silent(finding.cause.kind) || !finding.form.is_public || origin.pipeline->is_compiler())
      return std::nullopt;
    const auto is_alike = [&](Witness& x) {
      return x.evidence.kind == finding.cause.kind && x.evidence.site == finding.evidence.site &&
             holds(x);
    };
    return try_in(runner, same, Target::default_compiler(origin.dynamic), is_alike);
  }

  std::vector<Continuation> continuations =
      continuations_of(finding.subject.program(), finding.evidence);
  const std::vector<Mismatch> without_any =
      find_mismatches(runner.run(finding.subject.program(), target), target);
  // What goes wrong without a continuation is another bug.
  if (!without_any.empty() && !is_metadata(without_any[0].kind)) return std::nullopt;
  if (origin.pipeline->role.exposure == Exposure::steps && finding.phase == Phase::forward &&
      without_any.empty()) {
    // The backend does not use the rule. With symbolic sizes, fake tensors may.
    target = Target::of(Target::layout_predictor().pipeline->kin.witness_backend, /*dynamic=*/true);
    std::erase_if(continuations, [](const Continuation& c) { return !c.stops_tracing; });
  }
  for (const Continuation& continuation : continuations) {
    if (auto witness = try_in(runner, continuation, target, holds)) return witness;
  }
  return std::nullopt;
}

std::optional<Witness> by_default_compile(Runner& runner, const Finding& finding,
                                          const Holds& holds) {
  const Finding shown = finding.witness ? finding.as_witnessed() : finding;
  const Pipeline& pipeline = *shown.target.pipeline;
  const Kind kind = shown.evidence.kind;
  if (!pipeline.is_compiler() || finding.target.pipeline->is_extension() || is_metadata(kind) ||
      is_fatal(kind) || kind == Kind::accepts || finding.subject.is_case() ||
      !shown.form.is_public ||
      (pipeline.takes_options() &&
       (!shown.target.dynamic || !shown.subject.program().options.empty())))
    return std::nullopt;
  Witness witness{shown.subject.program(), shown.target, shown.evidence,
                  finding.witness ? finding.witness->words : "the same program",
                  finding.rests_on_caveat()};
  if (!pipeline.takes_options()) {
    witness.target = Target::default_compiler(shown.target.dynamic);
    const std::optional<Mismatch> harm = harm_in(runner, shown.subject.program(), witness.target);
    // Inductor may have a bug of its own in the same program.
    if (!harm || harm->kind != kind || harm->phase != shown.evidence.phase) return std::nullopt;
    witness.evidence = *harm;
  }
  if (shown.target.dynamic) {
    Witness usual = witness;
    usual.program = after_other_sizes(shown.subject.program());
    usual.form.compiles_by_default = true;
    if (!validate(usual.program) && judge(runner, usual.program, Target::eager()).is_compared() &&
        holds(usual))
      return usual;
  }
  return !pipeline.takes_options() && holds(witness) ? std::optional(witness) : std::nullopt;
}

}  // namespace stridefuzz
