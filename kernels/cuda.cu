// The CUDA kernels: each body runs in parallel, with a barrier between its phases.

#include <cuda_runtime.h>

#include <stdexcept>

#include "kernels/backend.h"
#include "kernels/compare.h"
#include "kernels/fill.h"
#include "kernels/indexed.h"
#include "kernels/reduce.h"
#include "kernels/scan.h"

namespace stridefuzz::kernels {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
  }
}

// __grid_constant__ lets the body index its tables in place, with no copy for each thread.
template <typename Body>
__global__ void __launch_bounds__(kBlockThreads) kernel(const __grid_constant__ Body body) {
  __shared__ typename Body::Shared shared;
#pragma unroll
  for (int phase = 0; phase < Body::kPhases; ++phase) {
    if (phase > 0) __syncthreads();
    body.run(phase, {blockIdx.x, threadIdx.x}, shared);
  }
}

struct Cuda {
  class Buffer {
   public:
    explicit Buffer(size_t bytes) : bytes_(bytes) {
      check(cudaMallocAsync(&data_, bytes, nullptr));
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { cudaFreeAsync(data_, nullptr); }

    void* data() const { return data_; }
    // From pageable memory, this returns once the bytes are staged, and waits for no kernel.
    void upload(const void* source) const {
      check(cudaMemcpyAsync(data_, source, bytes_, cudaMemcpyHostToDevice, nullptr));
    }
    void clear() const { check(cudaMemsetAsync(data_, 0, bytes_, nullptr)); }
    void download(void* target) const {
      check(cudaMemcpy(target, data_, bytes_, cudaMemcpyDeviceToHost));
    }

   private:
    size_t bytes_;
    void* data_ = nullptr;
  };

  template <typename Body>
  static void launch(const Body& body, int64_t blocks, int64_t threads) {
    kernel<<<static_cast<uint32_t>(blocks), static_cast<uint32_t>(threads)>>>(body);
    check(cudaGetLastError());
  }
};

}  // namespace

const KernelSet& cuda_kernels() {
  static constexpr KernelSet kSet{run_pointwise<Cuda>, run_reduce<Cuda>,  run_scan<Cuda>,
                                  run_gather<Cuda>,    run_scatter<Cuda>, run_fill<Cuda>,
                                  run_compare<Cuda>};
  return kSet;
}

std::string why_no_cuda() {
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status != cudaSuccess) return cudaGetErrorString(status);
  return devices > 0 ? "" : "there is no CUDA device";
}

bool is_cuda_alive() { return cudaDeviceSynchronize() == cudaSuccess; }

}  // namespace stridefuzz::kernels
