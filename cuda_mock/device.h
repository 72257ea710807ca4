#pragma once

#include <driver_types.h>

#include <cstddef>

// A stand-in for NVIDIA's runtime and driver, which is preloaded under a CUDA build of PyTorch. It
// has one H100, whose kernels do nothing. Strides, dtypes and errors are decided by host code, so
// they are those of a real GPU. docs/cuda.md says what it cannot show.
//
// It is loaded into every child process too, so it needs nothing but the C library. An entry point
// leaves out the trailing parameters that it ignores, and one that is not defined in this folder
// succeeds and does nothing (cmake/CudaMock.cmake).
namespace stridefuzz::mock {

inline constexpr size_t kMemoryBytes = size_t{80} << 30;
inline constexpr int kMultiprocessors = 132;
inline constexpr int kBlockThreads = 1024;
inline constexpr int kSharedBytes = 48 << 10;
inline constexpr int kSharedBytesOnRequest = 227 << 10;

// These return what the calling entry point is to return, and keep it for cudaGetLastError.
cudaError_t fail(cudaError_t error);
// As with a real driver, it fails in the child of a process that has started it.
cudaError_t start_driver();
// It also fails after a fatal error, and while another process holds an exclusive device.
cudaError_t enter_context();

bool has_context();
bool is_exclusive();
int attribute(int which);

// PyTorch has asked for something that only a real GPU has, so what it does next means nothing.
void meet_limit();

}  // namespace stridefuzz::mock
