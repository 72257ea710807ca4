// The driver's errors and attributes have the runtime's numbers.

#include "cuda_mock/device.h"

namespace stridefuzz::mock {
namespace {

cudaError_t give_handle(void** handle) {
  static char object;
  *handle = &object;
  return enter_context();
}

}  // namespace

extern "C" {

cudaError_t cuInit() { return start_driver(); }
cudaError_t cuDevicePrimaryCtxRetain(void** context) { return give_handle(context); }
cudaError_t cuModuleLoad(void** module) { return give_handle(module); }
cudaError_t cuModuleLoadData(void** module) { return give_handle(module); }
cudaError_t cuModuleGetFunction(void** function) { return give_handle(function); }

cudaError_t cuDriverGetVersion(int* version) {
  *version = STRIDEFUZZ_CUDA_VERSION;
  return cudaSuccess;
}

cudaError_t cuDeviceGet(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cuCtxGetDevice(int* device) { return cuDeviceGet(device); }

cudaError_t cuDeviceGetAttribute(int* value, int which) {
  *value = attribute(which);
  return cudaSuccess;
}

cudaError_t cuCtxGetCurrent(void** context) {
  *context = nullptr;
  if (has_context()) give_handle(context);
  return cudaSuccess;
}

cudaError_t cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* is_active) {
  *flags = 0;
  *is_active = has_context() ? 1 : 0;
  return cudaSuccess;
}

// The first is the most threads in a block. The rest are what the kernel uses, which is nothing.
cudaError_t cuFuncGetAttribute(int* value, int which) {
  *value = which == 0 ? kBlockThreads : 0;
  return cudaSuccess;
}

cudaError_t cuGetErrorString(cudaError_t /*error*/, const char** text) {
  *text = "an error of the mock's";
  return cudaSuccess;
}

// PyTorch adds the driver's log to an error.
cudaError_t cuLogsDumpToMemory(void* /*from*/, char* /*log*/, size_t* bytes) {
  *bytes = 0;
  return cudaSuccess;
}
}

}  // namespace stridefuzz::mock
