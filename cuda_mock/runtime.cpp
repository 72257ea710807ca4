// The runtime's questions about the device, and its streams and events.

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "cuda_mock/device.h"

namespace stridefuzz::mock {

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t error = start_driver();
  *count = error == cudaSuccess ? 1 : 0;
  return error;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return start_driver();
}

// PyTorch also calls it in destructors, so a dead context is left for the next call to report.
cudaError_t cudaSetDevice() { return has_context() ? cudaSuccess : enter_context(); }
cudaError_t cudaDeviceSynchronize() { return enter_context(); }
cudaError_t cudaStreamSynchronize() { return enter_context(); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = STRIDEFUZZ_CUDA_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaDeviceGetAttribute(int* value, int which) {
  *value = attribute(which);
  return start_driver();
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* device) {
  constexpr char kName[] = "a mock H100";
  *device = {};
  std::memcpy(device->name, kName, sizeof(kName));
  device->major = attribute(cudaDevAttrComputeCapabilityMajor);
  device->warpSize = attribute(cudaDevAttrWarpSize);
  device->totalGlobalMem = kMemoryBytes;
  device->l2CacheSize = 50 << 20;
  device->memoryBusWidth = 5120;
  device->unifiedAddressing = 1;
  device->multiProcessorCount = kMultiprocessors;
  device->maxBlocksPerMultiProcessor = 32;
  device->maxThreadsPerMultiProcessor = 2 * kBlockThreads;
  device->maxThreadsPerBlock = device->maxThreadsDim[0] = device->maxThreadsDim[1] = kBlockThreads;
  device->maxThreadsDim[2] = 64;
  device->maxGridSize[0] = INT32_MAX;
  device->maxGridSize[1] = device->maxGridSize[2] = UINT16_MAX;
  device->regsPerBlock = device->regsPerMultiprocessor = 1 << 16;
  device->sharedMemPerBlock = kSharedBytes;
  device->sharedMemPerBlockOptin = device->sharedMemPerMultiprocessor = kSharedBytesOnRequest;
  return start_driver();
}

// Its name in CUDA 12.
cudaError_t cudaGetDeviceProperties_v2(cudaDeviceProp* x) { return cudaGetDeviceProperties(x); }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaErrorInitializationError: return "initialization error";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorDevicesUnavailable: return "CUDA-capable device(s) is/are busy or unavailable";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    default: return "an error of the mock's";
  }
}

const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(void** stream) {
  *stream = std::malloc(1);  // PyTorch keeps its streams for good.
  return enter_context();
}

cudaError_t cudaEventCreateWithFlags(void** event) {
  *event = event;  // Anything but null.
  return enter_context();
}

// Inductor times a kernel until it has taken a while, so a long time ends that soon.
cudaError_t cudaEventElapsedTime(float* milliseconds) {
  *milliseconds = 100;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, uint64_t /*flags*/,
                                    cudaDriverEntryPointQueryResult* result) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (result != nullptr) {
    *result =
        *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  }
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, int /*version*/,
                                             uint64_t flags,
                                             cudaDriverEntryPointQueryResult* result) {
  return cudaGetDriverEntryPoint(name, function, flags, result);
}
}

}  // namespace stridefuzz::mock
