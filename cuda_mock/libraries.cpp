// PyTorch lays out the results of cuBLAS and cuFFT by itself, so those need only succeed. What the
// other libraries answer can decide a layout, so they do not start.

#include <cstdint>

#include "cuda_mock/device.h"

namespace stridefuzz::mock {
namespace {

constexpr int kLibrarySuccess = 0;

int refuse_library() {
  meet_limit();
  return kLibrarySuccess + 1;
}

}  // namespace

extern "C" {

int cudnnCreate() { return refuse_library(); }
int cusolverDnCreate() { return refuse_library(); }
int cusparseCreate() { return refuse_library(); }

int cublasCreate_v2(void** handle) {
  static char object;
  *handle = &object;
  return kLibrarySuccess;
}

int cublasLtCreate(void** handle) { return cublasCreate_v2(handle); }

int cublasLtMatmulAlgoGetHeuristic(void* /*handle*/, void* /*operation*/, void* /*a*/, void* /*b*/,
                                   void* /*c*/, void* /*d*/, void* /*preference*/, int /*wanted*/,
                                   void* /*algorithms*/, int* found) {
  *found = 1;
  return kLibrarySuccess;
}

int cufftXtMakePlanMany(int /*plan*/, int /*rank*/, void* /*sizes*/, void* /*in_sizes*/,
                        int64_t /*in_stride*/, int64_t /*in_distance*/, int /*in_type*/,
                        void* /*out_sizes*/, int64_t /*out_stride*/, int64_t /*out_distance*/,
                        int /*out_type*/, int64_t /*batch*/, size_t* workspace_bytes) {
  *workspace_bytes = 0;
  return kLibrarySuccess;
}
}

}  // namespace stridefuzz::mock
