#pragma once

#include "fuzz/campaign/settings.h"

// Each command is in the file of its name, and returns the exit code.
namespace stridefuzz {

int run(const RunSettings& settings);
int sweep(const SweepSettings& settings);
int check(const CheckSettings& settings);
int replay(const ReplaySettings& settings);
int bisect(const BisectSettings& settings);
int submit(const SubmitSettings& settings);
int merge(const MergeSettings& settings);
int report(const ReportSettings& settings);
int doctor(const Setup& setup);

}  // namespace stridefuzz
