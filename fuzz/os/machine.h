#pragma once

#include <cstdint>

namespace stridefuzz {

// User and system time of this process and all its descendants, living or dead.
double cpu_seconds();

// 0 if there is no such process.
int64_t resident_megabytes(int pid);

}  // namespace stridefuzz
