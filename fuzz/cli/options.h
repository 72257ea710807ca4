#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuzz/commands/commands.h"

// The command line. These throw UsageError, and return nothing once they have answered --help.
namespace stridefuzz {

using Words = std::vector<std::string>;

std::optional<RunSettings> parse_run(const Words& words);
std::optional<SubmitSettings> parse_submit(const Words& words);
std::optional<MergeSettings> parse_merge(const Words& words);
std::optional<ReportSettings> parse_report(const Words& words);
std::optional<SweepSettings> parse_sweep(const Words& words);
std::optional<CheckSettings> parse_check(const Words& words);
std::optional<ReplaySettings> parse_replay(const Words& words);
std::optional<BisectSettings> parse_bisect(const Words& words);
std::optional<TraceSettings> parse_trace(const Words& words);
std::optional<Setup> parse_doctor(const Words& words);

// False after --help.
bool parse_ops(const Words& words);

}  // namespace stridefuzz
