#include "fuzz/sources/scenarios.h"

namespace stridefuzz {

std::vector<Target> takers_of_scenarios(const std::vector<Target>& targets) {
  std::vector<Target> takers;
  std::ranges::copy_if(targets, std::back_inserter(takers), [](const Target& x) {
    return x.pipeline->effort.scenarios > 0 && !x.dynamic;
  });
  return takers;
}

Target target_for(const ScenarioRecipe& recipe, const Source& source,
                  const std::vector<Target>& takers) {
  Weighted<Target> options;
  for (const Target& target : takers) {
    // Only what changes between calls can meet a cache's entry for something else.
    const bool is_idle =
        target.pipeline->role.has_caches && source.scenarios != ScenarioKind::sequences;
    options.emplace_back(target, is_idle ? 1 : target.pipeline->effort.scenarios);
  }
  SeededChoices choices(~recipe.seed, recipe.number);
  return Dice(choices).weighted(options);
}

Scenario scenario_from(const ScenarioRecipe& recipe, const Source& source, const Target& target) {
  SeededChoices choices(recipe.seed, recipe.number);
  return generate_scenario(choices, {.kind = source.scenarios.value(),
                                     .runs_aot_autograd = target.pipeline->promises.picks_operators,
                                     .runs_inductor = target.pipeline->code.builds_kernels,
                                     .resets = target.pipeline->role.has_caches,
                                     .turn = recipe.turn,
                                     .seed = recipe.seed});
}

}  // namespace stridefuzz
