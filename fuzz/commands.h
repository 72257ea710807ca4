#pragma once

#include "fuzz/settings.h"

// The commands that run programs. Each is in the file of its name, and returns the exit code.
namespace stridefuzz {

int run(const RunSettings& settings);
int sweep(const SweepSettings& settings);
int check(const CheckSettings& settings);
int replay(const ReplaySettings& settings);
int bisect(const BisectSettings& settings);
int doctor(const Setup& setup);

}  // namespace stridefuzz
