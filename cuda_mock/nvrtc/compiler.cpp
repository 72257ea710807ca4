// PyTorch compiles some kernels when they are first called, which takes the real NVRTC a second.
// It loads that library by its name, so this is a library of its own.

#include <cstddef>

extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = STRIDEFUZZ_CUDA_VERSION / 1000;
  *minor = STRIDEFUZZ_CUDA_VERSION % 1000 / 10;
  return 0;
}

int nvrtcGetCUBINSize(void* /*program*/, size_t* bytes) {
  *bytes = 1;
  return 0;
}

int nvrtcGetPTXSize(void* program, size_t* bytes) { return nvrtcGetCUBINSize(program, bytes); }
}
