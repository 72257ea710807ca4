#pragma once

#include <nlohmann/json.hpp>
#include <variant>

#include "generators/policy.h"
#include "oracle/compare/observation.h"

// What workers are told and what they observe, as it crosses the pipe.
namespace stridefuzz {

// Marks a line as a message, among whatever else a worker prints.
inline constexpr char kRecordSeparator = '\x1e';

nlohmann::json write_policy(const Policy& policy);
Policy read_policy(const nlohmann::json& json);

nlohmann::json write_runs(const std::vector<Run>& runs);
Report read_report(const std::variant<nlohmann::json, Death>& answer);
std::vector<Recording> read_recordings(const nlohmann::json& json);
Rule read_rule(const nlohmann::json& json);

// Fills in where a worker was when it died.
void read_progress(const nlohmann::json& json, Death& death);

}  // namespace stridefuzz
