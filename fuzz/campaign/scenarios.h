#pragma once

#include "fuzz/campaign/campaign.h"

namespace stridefuzz {

// Makes the scenario, runs it in one of the campaign's pipelines, counts it, and submits its hit.
void check_scenario(Campaign& campaign, Workers& workers, const Source& source,
                    const ScenarioRecipe& recipe);

}  // namespace stridefuzz
