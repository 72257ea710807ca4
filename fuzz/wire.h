#pragma once

#include <nlohmann/json.hpp>
#include <variant>

#include "oracle/observation.h"

// Observations as workers send them.
namespace stridefuzz {

nlohmann::json write_runs(const std::vector<Run>& runs);
Report read_report(const std::variant<nlohmann::json, Death>& answer);
// Fills in where a worker was when it died.
void read_progress(const nlohmann::json& json, Death& death);

}  // namespace stridefuzz
