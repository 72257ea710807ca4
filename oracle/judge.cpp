#include "oracle/judge.h"

#include <algorithm>

#include "oracle/blame.h"

namespace stridefuzz {
namespace {

Verdict verdict_of_death(Runner& runner, const Program& program, const Target& target,
                         const Death& death) {
  const Mismatch mismatch = mismatch_of(death);
  Hit hit{.cause = {.kind = mismatch.kind, .signature = mismatch.signature},
          .target = death.stage == "eager" ? Target::of("eager") : target,
          .phase = death.phase,
          .call = death.call,
          .evidence = mismatch};
  if (death.call) hit.cause.op = program.calls.at(*death.call).op;
  hit.cause.context = context_of(hit.target, hit.phase);
  Verdict verdict{.hits = {hit}};
  // What eager showed died with the worker, and the minimiser needs it to cut calls out.
  if (!hit.target.is("eager") && target.pipeline->exposure != Exposure::checks) {
    verdict.eager = judge(runner, program, Target::of("eager")).eager;
  }
  return verdict;
}

// Whether a result of empty_like or its kin may be seen before it has been overwritten whole.
bool reads_arbitrary_values(const Program& program) {
  const bool may_see_gaps =
      std::ranges::any_of(program.calls, [](const Call& call) { return observes_layout(call.op); });
  for (auto call = program.calls.begin(); call != program.calls.end(); ++call) {
    if (!gives_arbitrary_values(call->op)) continue;
    const auto next = call + 1;
    const bool is_overwritten =
        next != program.calls.end() && !next->args.empty() &&
        next->args[0] == Arg::tensor(call->results[0]) &&
        (short_name(next->op) == "copy_" || short_name(next->op) == "fill_") &&
        std::ranges::count(next->operands(), call->results[0]) == 1;
    if (!is_overwritten || may_see_gaps) return true;
  }
  return false;
}

}  // namespace

std::string id_of(const Cause& cause) {
  std::string id = cause.op.empty() ? "program" : cause.op;
  if (id.starts_with("aten.")) id.erase(0, id.find('.') + 1);
  if (id.ends_with(".default")) id.erase(id.rfind('.'));
  id += "-" + std::string(name_of(cause.kind));
  if (!cause.context.empty()) id += "-" + cause.context;
  std::ranges::replace(id, ':', '.');  // Of backend:NAME. An id is a file's name, and one word.
  return id;
}

std::string_view name_of(Verdict::Status status) {
  constexpr std::array kNames{"compared", "refused", "skipped", "invalid", "unrepeatable", "lost"};
  return kNames.at(static_cast<size_t>(status));
}

Verdict status_of(const Report& report) {
  if (report.death && report.death->stage != "eager" && report.death->stage != "pipeline") {
    return {Verdict::Status::lost};
  }
  Verdict verdict;
  for (const Run& run : report.runs) {
    if (run.invalid) return {Verdict::Status::invalid, run.invalid};
    if (run.error && run.error->type == kLacking) return {Verdict::Status::skipped, run.error};
    if (run.error && is_refusal(*run.error)) {
      verdict.status = Verdict::Status::refused;
      verdict.reason = run.error;
    }
    if (!run.eager.empty()) verdict.eager.push_back(run.eager);
  }
  if (!std::ranges::all_of(report.runs, &Run::repeats)) {
    verdict.status = Verdict::Status::unrepeatable;
  }
  return verdict;
}

Verdict judge(Runner& runner, const Program& program, const Target& target) {
  if (const std::optional<std::string> why = outside_promise(program, target)) {
    return {Verdict::Status::refused, Error{"Unsupported", *why}};
  }
  const Report report = runner.run(program, target);
  Verdict verdict = status_of(report);
  const bool repeats = verdict.status != Verdict::Status::unrepeatable;
  if (verdict.status > Verdict::Status::refused && repeats) return verdict;
  if (report.death) return verdict_of_death(runner, program, target, *report.death);
  for (size_t binding = 0; binding < report.runs.size() && verdict.hits.empty(); ++binding) {
    const Run& run = report.runs[binding];
    Divergence divergence{program, target, binding, run, find_mismatches(run, target)};
    if (divergence.mismatches.empty()) continue;
    // Python's workers see to arbitrary memory themselves. Random numbers can change all but
    // layouts.
    const bool hides_values = target.is("native") && reads_arbitrary_values(program);
    std::erase_if(divergence.mismatches, [&](const Mismatch& mismatch) {
      return (hides_values && mismatch.kind == Kind::value) ||
             (!repeats && mismatch.kind < Kind::alias);
    });
    if (divergence.mismatches.empty()) continue;
    for (Hit& hit : blame(runner, divergence)) {
      if (std::ranges::count(verdict.hits, hit.cause, &Hit::cause) == 0) {
        verdict.hits.push_back(std::move(hit));
      }
    }
  }
  return verdict;
}

}  // namespace stridefuzz
