// Device memory is addresses with nothing behind them, so host code that reads it crashes, as it
// would beside a real GPU.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "cuda_mock/device.h"

namespace stridefuzz::mock {
namespace {

// Linux maps nothing here unless it is asked to.
constexpr uintptr_t kFirstAddress = uintptr_t{1} << 44;
constexpr uintptr_t kAlignment = 1 << 21;
std::atomic<uintptr_t> next_address = kFirstAddress;

bool is_on_device(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  return address >= kFirstAddress && address < next_address;
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(uintptr_t* address, size_t bytes) {
  if (bytes > kMemoryBytes) return fail(cudaErrorMemoryAllocation);
  *address = next_address.fetch_add((bytes / kAlignment + 1) * kAlignment);
  return enter_context();
}

cudaError_t cudaMallocAsync(uintptr_t* address, size_t bytes) { return cudaMalloc(address, bytes); }
cudaError_t cudaGetSymbolAddress(uintptr_t* address) { return cudaMalloc(address, 1); }
cudaError_t cudaFree() { return enter_context(); }
cudaError_t cudaMemsetAsync() { return enter_context(); }

cudaError_t cudaHostAlloc(void** pointer, size_t bytes) {
  *pointer = std::malloc(std::max<size_t>(bytes, 1));
  return *pointer == nullptr ? fail(cudaErrorMemoryAllocation) : enter_context();
}

cudaError_t cudaFreeHost(void* pointer) {
  std::free(pointer);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = kMemoryBytes;
  return enter_context();
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes) {
  if (!is_on_device(to) && is_on_device(from)) {
    meet_limit();
    std::memset(to, 0, bytes);
  } else if (!is_on_device(to)) {
    std::memmove(to, from, bytes);
  }
  return enter_context();
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes) {
  return cudaMemcpy(to, from, bytes);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* about, void* pointer) {
  about->type = is_on_device(pointer) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
  about->device = 0;
  about->devicePointer = pointer;
  about->hostPointer = nullptr;
  return start_driver();
}

// Triton's launchers ask for the device's own address of each argument.
cudaError_t cuPointerGetAttribute(void** address, int /*which*/, void* pointer) {
  *address = pointer;
  return pointer == nullptr || is_on_device(pointer) ? cudaSuccess : cudaErrorInvalidValue;
}
}

}  // namespace stridefuzz::mock
