#pragma once

#include <string>

// The state of the LibTorch that this process links.
namespace stridefuzz {

// Makes it use one thread and refuse huge tensors, and keeps its warnings quiet on this one.
void set_up_libtorch();

// Gets it and our kernels ready for CUDA. Returns why that cannot be done, or "".
std::string enable_cuda();

std::string libtorch_version();

}  // namespace stridefuzz
