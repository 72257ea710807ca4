#include "kernels/kernels.h"

#include <stdexcept>

#include "kernels/backend.h"

namespace stridefuzz::kernels {
namespace {

const KernelSet& kernels_for(Device device) {
  if (device == Device::cpu) return cpu_kernels();
#ifdef STRIDEFUZZ_HAS_CUDA
  return cuda_kernels();
#else
  throw std::runtime_error(why_no_cuda());
#endif
}

}  // namespace

#ifndef STRIDEFUZZ_HAS_CUDA
std::string why_no_cuda() { return "this stridefuzz was built without the CUDA Toolkit"; }
bool is_cuda_alive() { return false; }
#endif

void run(Device device, const Pointwise& call) { kernels_for(device).pointwise(call); }
void run(Device device, const Reduce& call) { kernels_for(device).reduce(call); }
void run(Device device, const Fill& call) { kernels_for(device).fill(call); }

std::vector<uint64_t> count_differences(Device device, std::span<const Pair> pairs) {
  return kernels_for(device).compare(pairs);
}

}  // namespace stridefuzz::kernels
