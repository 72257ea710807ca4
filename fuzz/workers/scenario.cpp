// The part of PythonRunner that runs scenarios.

#include "fuzz/workers/python_runner.h"

namespace stridefuzz {

STRIDEFUZZ_JSON(ScenarioRun, invalid, steps, compiled_calls, cache_hits, error, error_line,
                differences, is_steady, rounding)

ScenarioVerdict PythonRunner::judge(const Scenario& scenario, const Target& target) {
  if (worker_->needs_recycling()) start_worker();
  if (const std::string& why = why_lacking(target); !why.empty())
    return {{.status = Verdict::Status::skipped, .exempted = {{Exemption::lacking, "", why}}}};
  const Pipeline& pipeline = *target.pipeline;
  const auto answer = inquire("compare_scenario",
                              {{"source", scenario_for_worker(scenario.source)},
                               {"backend", pipeline.code.backend},
                               {"has_caches", pipeline.role.has_caches},
                               {"joins_kernels", pipeline.code.builds_kernels},
                               {"watches_code", watches_code_}},
                              setup_.limits.timeout * pipeline.effort.timeout_factor);
  const auto* death = std::get_if<Death>(&answer);
  const ScenarioRun run =
      death != nullptr ? ScenarioRun{.death = *death} : std::get<Json>(answer).get<ScenarioRun>();
  Report report{{Run{.error = run.error}}};
  complete(report, {});
  return judge_scenario(run, target);
}

}  // namespace stridefuzz
