#pragma once

#include "fuzz/sources/sources.h"
#include "fuzz/store/contents.h"

namespace stridefuzz {

// Those of the targets that are given scenarios.
std::vector<Target> takers_of_scenarios(const std::vector<Target>& targets);
// One of those, most often the cheapest.
Target target_for(const ScenarioRecipe& recipe, const Source& source,
                  const std::vector<Target>& takers);
Scenario scenario_from(const ScenarioRecipe& recipe, const Source& source, const Target& target);

}  // namespace stridefuzz
