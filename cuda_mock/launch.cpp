// A launch is checked as the driver checks it, and then nothing runs.

#include <cstdint>

#include "cuda_mock/device.h"

namespace stridefuzz::mock {
namespace {

thread_local dim3 pushed_grid;
thread_local dim3 pushed_block;

cudaError_t launch(dim3 grid, dim3 block) {
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  const bool fits = grid.x > 0 && grid.y > 0 && grid.z > 0 && grid.y <= UINT16_MAX &&
                    grid.z <= UINT16_MAX && threads > 0 && threads <= kBlockThreads &&
                    block.z <= 64;
  return fits ? enter_context() : fail(cudaErrorInvalidConfiguration);
}

}  // namespace

extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc compiles <<< >>> to these.
void** __cudaRegisterFatBinary() {
  static void* binary;
  return &binary;
}

cudaError_t __cudaPushCallConfiguration(dim3 grid, dim3 block) {
  pushed_grid = grid;
  pushed_block = block;
  return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block) {
  *grid = pushed_grid;
  *block = pushed_block;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(void* /*kernel*/, dim3 grid, dim3 block) {
  return launch(grid, block);
}
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaLaunchKernel(void* /*kernel*/, dim3 grid, dim3 block) {
  return launch(grid, block);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* how) {
  return launch(how->gridDim, how->blockDim);
}

cudaError_t cuLaunchKernel(void* /*kernel*/, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                           unsigned block_x, unsigned block_y, unsigned block_z) {
  return launch({grid_x, grid_y, grid_z}, {block_x, block_y, block_z});
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* kernel) {
  kernel->sharedSizeBytes = 0;
  kernel->maxDynamicSharedSizeBytes = kSharedBytes;
  kernel->maxThreadsPerBlock = kBlockThreads;
  kernel->numRegs = 32;
  kernel->ptxVersion = kernel->binaryVersion = 90;
  return enter_context();
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) {
  *blocks = 2;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks);
}
}

}  // namespace stridefuzz::mock
