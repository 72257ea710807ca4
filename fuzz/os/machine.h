#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stridefuzz {

// User and system time of this process and all its descendants, living or dead.
double cpu_seconds();

// 0 if there is no such process.
int64_t resident_megabytes(int pid);

// Each as CUDA_VISIBLE_DEVICES would name it. None if there is no driver.
std::vector<std::string> visible_gpus();

}  // namespace stridefuzz
