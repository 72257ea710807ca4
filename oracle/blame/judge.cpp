#include "oracle/blame/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "oracle/compare/mismatch.h"

namespace stridefuzz {
namespace {

Verdict verdict_of_death(Runner& runner, const Program& program, const Target& target,
                         const Report& report) {
  const Death& death = *report.death;
  if (death.side == Side::eager && runner.is_rejected_by_cpu(program, target)) {
    const Error assertion{"DeviceSideAssert", "the CPU rejects it too", death.phase, death.call};
    return status_of({{Run{.invalid = assertion}}}, target, program);
  }
  const Mismatch mismatch = mismatch_of(death);
  Hit hit{.cause = {.kind = mismatch.kind, .on_cuda = is_cuda(report.device)},
          .target = death.side == Side::eager ? Target::eager() : target,
          .phase = death.phase,
          .call = death.call,
          .evidence = mismatch,
          .program = program};
  if (death.call) hit.cause.op = program.calls.at(*death.call).op;
  hit.cause.context = WholePipeline{hit.target.pipeline, hit.phase};
  // What eager showed died with the worker, and the minimiser needs it to cut calls out.
  if (!hit.target.is_eager() && target.pipeline->role.exposure != Exposure::checks) {
    hit.eager = judge(runner, program, Target::eager()).eager;
  }
  return {.hits = {hit}, .eager = hit.eager, .shows_harm = true};
}

// The tensors that a caller gets, or that are changed for it.
std::set<Site> results_of(const Run& run) {
  std::set<Site> sites;
  for (const auto& [role, traced] : run.traced) {
    for (size_t index = 0; index < std::min(traced.size(), run.eager.at(role).size()); ++index) {
      const auto& eager = run.eager.at(role)[index];
      if (eager && role != Role::value &&
          ((role != Role::input && role != Role::state) || eager->written))
        sites.insert({role, index});
    }
  }
  return sites;
}

Verdict::Status status_of(const Run& run, const Comparison& comparison) {
  using enum Verdict::Status;
  const auto is_error = [](const Mismatch& mismatch) { return !mismatch.site; };
  if (std::ranges::any_of(comparison.mismatches, is_error)) return compared;
  if (run.nothing_compiled || (run.error && run.error->phase == Phase::forward)) return refused;
  if (run.structures) return run.structures->is_steady ? compared : unrepeatable;
  std::set<Site> judged = results_of(run);
  const bool has_results = !judged.empty();
  for (const Exempted& use : comparison.exempted) {
    if (use.site && use.leaves_all_values()) judged.erase(*use.site);
  }
  return has_results && judged.empty() ? unrepeatable : compared;
}

void count_outputs(Verdict& verdict, const Run& run, const Comparison& comparison,
                   const Program& program) {
  const auto given = run.traced.find(Role::output);
  // A worker that sees no difference sends no outputs.
  verdict.outputs += given != run.traced.end() ? given->second.size()
                     : run.error               ? 0
                                               : program.outputs.size();
  verdict.unjudged_outputs += std::ranges::count_if(comparison.exempted, [](const Exempted& use) {
    return use.site && use.site->role == Role::output && use.leaves_values();
  });
}

// Eager's own error, or that a name stands for several results. The generator leaves such a name
// on a call in which eager has died, and eager may survive it the next time.
std::optional<Error> why_invalid(const Run& run, const Target& target, const Program& program) {
  const auto values = run.eager.find(Role::value);
  if (run.invalid || target.is_eager() || program.calls.empty() || values == run.eager.end() ||
      values->second.size() <= program.value_names().size())
    return run.invalid;
  return Error{"ValueError", "a call gives several results, and each needs a name"};
}

}  // namespace

std::string wording_of(const Signature& signature) {
  if (signature == Signature()) return "";
  const std::string text = signature.error_type + ":" + signature.error_words;
  boost::crc_16_type wording;
  wording.process_bytes(text.data(), text.size());
  return fmt::format("{:04x}", wording.checksum());
}

std::vector<OperandCondition> conditions_met_by(const Hit& hit) {
  std::vector<OperandCondition> conditions;
  if (hit.cause.op && !hit.operands.empty()) {
    conditions = {condition_met_by(*hit.cause.op, hit.operands)};
  } else if (hit.binding < hit.eager.size()) {
    conditions = conditions_met_in(hit.program, hit.eager[hit.binding]);
    if (hit.call) conditions = {conditions.at(*hit.call)};
  }
  for (OperandCondition& condition : conditions)
    condition.wording = wording_of(hit.cause.signature);
  return conditions;
}

Verdict status_of(const Report& report, const Target& target, const Program& program) {
  using enum Verdict::Status;
  if (report.death && report.death->side == Side::ours) {
    return {.status = lost, .exempted = {{Exemption::lost, "", report.death->detail}}};
  }
  Verdict verdict;
  std::set<Verdict::Status> statuses;
  for (const Run& run : report.runs) {
    if (run.invalid && run.accepts) {
      statuses.insert(compared);
      continue;
    }
    if (const std::optional<Error> error = why_invalid(run, target, program)) {
      return {
          .status = invalid, .reason = error, .exempted = {exempted(Exemption::invalid, *error)}};
    }
    if (run.error && run.error->type == kLacking) {
      return {.status = skipped, .exempted = {{Exemption::lacking, "", run.error->message}}};
    }
    if (run.error && run.error->type == kBeyondMock)
      return {.status = lost, .exempted = {exempted(Exemption::beyond_mock, *run.error)}};
    const Comparison comparison = compare(run, target, program);
    statuses.insert(status_of(run, comparison));
    count_outputs(verdict, run, comparison, program);
    std::ranges::copy(comparison.exempted, std::back_inserter(verdict.exempted));
    if (run.nothing_compiled) verdict.exempted.push_back({Exemption::nothing_compiled});
    if (!run.eager.empty()) verdict.eager.push_back(run.eager);
  }
  // It is compared if it is under any binding.
  if (!statuses.empty()) verdict.status = *statuses.begin();
  count_mock_values(verdict, report, target);
  return verdict;
}

void count_mock_values(Verdict& verdict, const Report& report, const Target& target) {
  if (report.device != kMockDevice || !target.pipeline->role.has_values) return;
  verdict.exempted.push_back({Exemption::mock_values});
  verdict.unjudged_outputs = verdict.outputs;
}

std::optional<Verdict> unpromised(const Program& program, const Target& target) {
  const std::optional<std::string> why = outside_promise(program, target);
  if (!why) return std::nullopt;
  return Verdict{.status = Verdict::Status::refused,
                 .exempted = {{Exemption::outside_promise, *why, *why}}};
}

Verdict judge(Runner& runner, const Program& program, const Target& target) {
  if (std::optional<Verdict> verdict = unpromised(program, target)) return *verdict;
  return judge(runner, program, target, runner.run(program, target));
}

Verdict judge(Runner& runner, const Program& program, const Target& target, const Report& report) {
  Verdict verdict = status_of(report, target, program);
  if (!verdict.may_suit_others() || verdict.status == Verdict::Status::skipped) return verdict;
  // A kernel that checks an index may well abort, which is its way to reject the call.
  if (report.death && report.death->side == Side::pipeline && has_mark(program, &Marks::rejected))
    return verdict;
  if (report.death) return verdict_of_death(runner, program, target, report);
  std::vector<Mismatch> blamed;
  for (size_t binding = 0; binding < report.runs.size(); ++binding) {
    const Run& run = report.runs[binding];
    const FailedRun failed{
        program, target, binding, run, compare(run, target, program).mismatches, verdict.exempted};
    verdict.shows_harm =
        verdict.shows_harm || std::ranges::any_of(failed.mismatches, [](const Mismatch& x) {
          return !is_metadata(x.kind);
        });
    // Under other sizes the same tensors mostly go wrong in the same way.
    const auto is_blamed = [&](const Mismatch& x) {
      return std::ranges::any_of(blamed, [&](const Mismatch& y) {
        return x.kind == y.kind && x.site == y.site && x.signature == y.signature;
      });
    };
    if (std::ranges::all_of(failed.mismatches, is_blamed)) continue;
    const auto start = std::chrono::steady_clock::now();
    for (Hit& hit : blame(runner, failed)) {
      hit.cause.on_cuda = is_cuda(report.device);
      if (std::ranges::count(verdict.hits, hit.cause, &Hit::cause) == 0) {
        hit.program = program;
        hit.eager = verdict.eager;
        verdict.hits.push_back(std::move(hit));
      }
    }
    if (!verdict.hits.empty()) std::ranges::copy(failed.mismatches, std::back_inserter(blamed));
    verdict.time_to_blame += std::chrono::steady_clock::now() - start;
  }
  for (const Exempted& use : verdict.exempted) {
    if (use.why != Exemption::no_guilty_step) continue;
    verdict.unjudged_outputs += use.site && use.site->role == Role::output ? 1 : 0;
    // It was seen to differ, so it does not pass for agreeing.
    if (verdict.hits.empty()) verdict.status = Verdict::Status::unrepeatable;
  }
  return verdict;
}

}  // namespace stridefuzz
