#include "oracle/judge.h"

#include <algorithm>

#include "oracle/blame.h"

namespace stridefuzz {
namespace {

Verdict verdict_of_death(Runner& runner, const Program& program, const Target& target,
                         const Death& death) {
  if (death.stage != "eager" && death.stage != "pipeline") return {Verdict::Status::lost};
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

}  // namespace

std::string id_of(const Cause& cause) {
  std::string id = cause.op.empty() ? "program" : cause.op;
  if (id.starts_with("aten.")) id.erase(0, id.find('.') + 1);
  if (id.ends_with(".default")) id.erase(id.rfind('.'));
  id += "-" + std::string(name_of(cause.kind));
  return cause.context.empty() ? id : id + "-" + cause.context;
}

Verdict judge(Runner& runner, const Program& program, const Target& target) {
  const Report report = runner.run(program, target);
  if (report.death) return verdict_of_death(runner, program, target, *report.death);

  Verdict verdict;
  for (const Run& run : report.runs) {
    if (run.invalid) return {Verdict::Status::invalid, run.invalid};
    if (!run.repeats) return {Verdict::Status::unrepeatable};
    if (run.error && is_refusal(*run.error)) {
      verdict.status = Verdict::Status::refused;
      verdict.reason = run.error;
    }
    verdict.eager.push_back(run.eager);
  }
  for (size_t binding = 0; binding < report.runs.size() && verdict.hits.empty(); ++binding) {
    const Run& run = report.runs[binding];
    const Divergence divergence{program, target, binding, run, find_mismatches(run, target)};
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
