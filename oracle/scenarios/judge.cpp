#include "oracle/scenarios/judge.h"

#include <algorithm>

namespace stridefuzz {
namespace {

// A scenario has few calls in a row, and Inductor rounds less often than eager.
constexpr double kRoundingsAllowed = 8;

// All results of a compiled function have one node in autograd's graph, which frees what it has
// saved in the first backward (torch/_functorch/_aot_autograd/runtime_wrappers.py).
bool is_for_second_backward(const Error& error) {
  return std::ranges::any_of(
      std::array{"backward through the graph a second time", "non-empty donated buffers"},
      [&](const char* phrase) { return error.message.find(phrase) != std::string::npos; });
}

void judge_differences(ScenarioVerdict& judged, const ScenarioRun& run) {
  const double tolerance = kRoundingsAllowed * run.rounding;
  for (const ScenarioDifference& x : run.differences) {
    const Mismatch mismatch{.kind = std::ranges::find(kind_table(), x.kind, &KindInfo::name)->kind,
                            .eager = x.texts[0],
                            .traced = x.texts[1],
                            .distance = x.distance,
                            .tolerance = tolerance,
                            .place = x.place,
                            .has_numbers = x.has_numbers};
    if (run.is_steady && x.distance > tolerance) {
      judged.mismatch = mismatch;
      judged.line = x.line;
      return;
    }
    judged.verdict.exempted.push_back(
        {run.is_steady ? Exemption::unstable : Exemption::unrepeatable, "", x.texts[1]});
  }
}

}  // namespace

ScenarioVerdict judge_scenario(const ScenarioRun& run, const Target& target) {
  using enum Verdict::Status;
  ScenarioVerdict judged{.compiled_calls = run.compiled_calls};
  Verdict& verdict = judged.verdict;
  if (run.death) {
    verdict = {.status = lost, .exempted = {{Exemption::lost, "", run.death->detail}}};
    return judged;
  }
  // A run on a GPU need not have a C++ compiler, while a scenario's tensors are on the CPU.
  if (run.error && run.error->type == "InvalidCxxCompiler")
    return {{.status = skipped, .exempted = {exempted(Exemption::lacking, *run.error)}}};
  if (run.invalid) verdict.exempted.push_back(exempted(Exemption::invalid, *run.invalid));
  if (run.steps == 0) {
    verdict.status = invalid;
    return judged;
  }
  judge_differences(judged, run);
  if (run.error && !judged.mismatch && is_for_second_backward(*run.error)) {
    verdict.exempted.push_back(exempted(Exemption::refused, *run.error));
  } else if (run.error && !judged.mismatch) {
    const Comparison comparison = compare(Run{.error = run.error}, target);
    std::ranges::copy(comparison.exempted, std::back_inserter(verdict.exempted));
    if (!comparison.mismatches.empty()) judged.mismatch = comparison.mismatches[0];
    judged.line = run.error_line;
  }
  const bool is_never_cached = target.pipeline->role.has_caches && run.cache_hits == 0;
  if (!judged.mismatch && (run.compiled_calls == 0 || is_never_cached)) {
    verdict.status = refused;
    verdict.exempted.push_back(
        {run.compiled_calls == 0 ? Exemption::nothing_compiled : Exemption::never_cached});
  }
  return judged;
}

}  // namespace stridefuzz
