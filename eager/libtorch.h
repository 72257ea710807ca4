#pragma once

#include <cstdint>
#include <string>

// The state of the LibTorch that this process links.
namespace stridefuzz {

// Makes it use one thread and refuse huge tensors, and keeps its warnings quiet on this one.
void set_up_libtorch();

// Gets it and our kernels ready for CUDA. Returns why that cannot be done, or "".
std::string enable_cuda();

// Whether the mock GPU is loaded, and how often it was asked for a value or a library that it
// lacks.
bool is_on_mock();
int64_t mock_limits_met();

std::string libtorch_version();

}  // namespace stridefuzz
