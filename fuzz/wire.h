#pragma once

#include <nlohmann/json_fwd.hpp>

#include "oracle/observation.h"

// Observations as a Python worker sends them.
namespace stridefuzz {

Run read_run(const nlohmann::json& json);
// Fills in where a worker was when it died.
void read_progress(const nlohmann::json& json, Death& death);

}  // namespace stridefuzz
