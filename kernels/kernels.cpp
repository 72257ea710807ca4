#include "kernels/kernels.h"

#include <stdexcept>

#include "kernels/backend.h"

namespace stridefuzz::kernels {
namespace {

const KernelSet& kernels_for(Device device) {
  constexpr auto kNothing = [](const auto&) {};
  static constexpr KernelSet kIdle{
      kNothing, kNothing, kNothing, kNothing, kNothing, kNothing, [](std::span<const Pair> pairs) {
        return std::vector<uint64_t>(pairs.size());
      }};
  if (device == Device::cpu) return cpu_kernels();
  if (device == Device::mock) return kIdle;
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
void run(Device device, const Scan& call) { kernels_for(device).scan(call); }
void run(Device device, const Gather& call) { kernels_for(device).gather(call); }
void run(Device device, const Scatter& call) { kernels_for(device).scatter(call); }
void run(Device device, const Fill& call) { kernels_for(device).fill(call); }

std::vector<uint64_t> count_differences(Device device, std::span<const Pair> pairs) {
  return kernels_for(device).compare(pairs);
}

}  // namespace stridefuzz::kernels
