#include "oracle/blame/judge.h"

#include <algorithm>

#include "oracle/compare/mismatch.h"

namespace stridefuzz {
namespace {

Verdict verdict_of_death(Runner& runner, const Program& program, const Target& target,
                         const Death& death) {
  const Mismatch mismatch = mismatch_of(death);
  Hit hit{.cause = {.kind = mismatch.kind, .signature = mismatch.signature},
          .target = death.side == Side::eager ? Target::eager() : target,
          .phase = death.phase,
          .call = death.call,
          .evidence = mismatch,
          .program = program};
  if (death.call) hit.cause.op = program.calls.at(*death.call).op;
  hit.cause.context = WholePipeline{hit.target.pipeline, hit.phase};
  // What eager showed died with the worker, and the minimiser needs it to cut calls out.
  if (!hit.target.is_eager() && target.pipeline->exposure != Exposure::checks) {
    hit.eager = judge(runner, program, Target::eager()).eager;
  }
  return {.hits = {hit}, .eager = hit.eager};
}

}  // namespace

Verdict status_of(const Report& report, const Target& target) {
  if (report.death && report.death->side == Side::ours) {
    return {Verdict::Status::lost};
  }
  Verdict verdict;
  for (const Run& run : report.runs) {
    if (run.invalid) return {Verdict::Status::invalid, run.invalid};
    if (run.error && run.error->type == kLacking) return {Verdict::Status::skipped, run.error};
    if (run.error && is_refusal(*run.error, target)) {
      verdict.status = Verdict::Status::refused;
      verdict.reason = run.error;
    }
    if (!run.eager.empty()) verdict.eager.push_back(run.eager);
  }
  if (!std::ranges::all_of(report.runs, is_repeatable)) {
    verdict.status = Verdict::Status::unrepeatable;
  }
  return verdict;
}

Verdict judge(Runner& runner, const Program& program, const Target& target) {
  if (const std::optional<std::string> why = outside_promise(program, target)) {
    return {Verdict::Status::refused, Error{"Unsupported", *why}};
  }
  const Report report = runner.run(program, target);
  Verdict verdict = status_of(report, target);
  const bool repeats = verdict.status != Verdict::Status::unrepeatable;
  if (!verdict.is_valid() && repeats) return verdict;
  if (report.death) return verdict_of_death(runner, program, target, *report.death);
  for (size_t binding = 0; binding < report.runs.size() && verdict.hits.empty(); ++binding) {
    const Run& run = report.runs[binding];
    FailedRun failed{program, target, binding, run, find_mismatches(run, target)};
    if (failed.mismatches.empty()) continue;
    std::erase_if(failed.mismatches, [&](const Mismatch& mismatch) {
      // Random numbers can change all but layouts.
      return is_undefined(mismatch, program, run, target) ||
             (!repeats && !is_metadata(mismatch.kind));
    });
    if (failed.mismatches.empty()) continue;
    const auto start = std::chrono::steady_clock::now();
    for (Hit& hit : blame(runner, failed)) {
      if (std::ranges::count(verdict.hits, hit.cause, &Hit::cause) == 0) {
        hit.program = program;
        hit.eager = verdict.eager;
        verdict.hits.push_back(std::move(hit));
      }
    }
    verdict.time_to_blame += std::chrono::steady_clock::now() - start;
  }
  return verdict;
}

}  // namespace stridefuzz
