#include "fuzz/campaign/scenarios.h"

#include <fmt/format.h>

#include "fuzz/os/files.h"

namespace stridefuzz {

void check_scenario(Campaign& campaign, Workers& workers, const Source& source,
                    const ScenarioRecipe& recipe) {
  const RunSettings& settings = campaign.ledger().settings;
  const Target target = target_for(recipe, source, takers_of_scenarios(settings.setup.targets));
  const Scenario scenario = scenario_from(recipe, source, target);
  if (settings.keep_programs)
    write_file(settings.out / "programs" / fmt::format("{:06}.py", recipe.number), scenario.source);
  const ScenarioVerdict judged = workers.python().judge(scenario, target);
  Scoreboard& counts = campaign.counts();
  counts.count(std::nullopt);
  // It has no bindings, so only its calls count as trials.
  counts.tally({.bindings = {}}, judged.verdict, target, scenario.source);
  if (judged.verdict.is_compared()) {
    counts.count_valid({});
    counts.update([&](Summary& summary) {
      summary.pipelines[target.label()].trials += judged.compiled_calls;
    });
  } else if (judged.verdict.status == Verdict::Status::lost) {
    const std::string id = fmt::format("scenario-crash-{}", recipe.number);
    campaign.ledger().set_scenario_aside(id, scenario.source,
                                         judged.verdict.exempted.at(0).message);
    counts.leave_open("a scenario ended its worker or hung; it is in unconfirmed/");
  }
  campaign.triage().submit(workers, recipe, source, target, judged);
}

}  // namespace stridefuzz
