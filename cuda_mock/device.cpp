#include "cuda_mock/device.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace stridefuzz::mock {
namespace {

std::atomic<pid_t> driver_owner;
std::atomic<pid_t> context_owner;
std::atomic<cudaError_t> fatal_error;
std::atomic<int64_t> limits_met;
thread_local cudaError_t last_error;

// If this names a file, the device is in exclusive-process mode, and its holder locks that file.
const char* lock_file() { return std::getenv("STRIDEFUZZ_MOCK_EXCLUSIVE"); }

bool take_device() {
  const int file = open(lock_file(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lockf(file, F_TLOCK, 0) == 0) return true;
  close(file);
  return false;
}

}  // namespace

cudaError_t fail(cudaError_t error) { return last_error = error; }

cudaError_t start_driver() {
  if (driver_owner == 0) driver_owner = getpid();
  if (driver_owner != getpid()) return fail(cudaErrorInitializationError);
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && *visible == '\0' ? fail(cudaErrorNoDevice) : cudaSuccess;
}

cudaError_t enter_context() {
  if (const cudaError_t error = start_driver(); error != cudaSuccess) return error;
  if (fatal_error != cudaSuccess) return fail(fatal_error);
  if (!has_context() && is_exclusive() && !take_device()) return fail(cudaErrorDevicesUnavailable);
  context_owner = getpid();
  return cudaSuccess;
}

bool has_context() { return context_owner == getpid(); }
bool is_exclusive() { return lock_file() != nullptr; }
void meet_limit() { ++limits_met; }

int attribute(int which) {
  switch (which) {
    case cudaDevAttrComputeCapabilityMajor: return 9;
    case cudaDevAttrComputeCapabilityMinor: return 0;
    case cudaDevAttrComputeMode:
      return is_exclusive() ? cudaComputeModeExclusiveProcess : cudaComputeModeDefault;
    case cudaDevAttrMultiProcessorCount: return kMultiprocessors;
    case cudaDevAttrWarpSize: return 32;
    case cudaDevAttrMaxGridDimX: return INT32_MAX;
    case cudaDevAttrMaxSharedMemoryPerBlock: return kSharedBytes;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return kSharedBytesOnRequest;
    default: return kBlockThreads;
  }
}

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }

// The worker knows the mock by this one.
int64_t mock_limits_met() { return limits_met; }

// For planted bugs: as if a kernel had read outside its memory.
void nullgpu_poison() { fatal_error = cudaErrorIllegalAddress; }
}

}  // namespace stridefuzz::mock
