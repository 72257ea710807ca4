// CUDA graphs. A stream can be captured, and its graph launches nothing, as its kernels would.

#include <atomic>
#include <cstdint>

#include "cuda_mock/device.h"

namespace stridefuzz::mock {
namespace {

std::atomic<void*> captured_stream = nullptr;  // The default stream cannot be captured.
std::atomic<uint64_t> captures = 0;
char the_graph;

}  // namespace

extern "C" {

cudaError_t cudaStreamBeginCapture(void* stream) {
  captured_stream = stream;
  ++captures;
  return enter_context();
}

cudaError_t cudaStreamEndCapture(void* /*stream*/, void** graph) {
  captured_stream = nullptr;
  *graph = &the_graph;
  return enter_context();
}

cudaError_t cudaStreamIsCapturing(void* stream, cudaStreamCaptureStatus* status) {
  const bool is_captured = stream != nullptr && stream == captured_stream;
  *status = is_captured ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(void* stream, cudaStreamCaptureStatus* status, uint64_t* id,
                                     void** graph) {
  if (id != nullptr) *id = captures;
  if (graph != nullptr) *graph = &the_graph;
  return cudaStreamIsCapturing(stream, status);
}

// Its name in CUDA 12.
cudaError_t cudaStreamGetCaptureInfo_v2(void* stream, cudaStreamCaptureStatus* status, uint64_t* id,
                                        void** graph) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph);
}

cudaError_t cudaGraphGetNodes(void* /*graph*/, void* /*nodes*/, size_t* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(void** executable, void* graph) {
  *executable = graph;
  return enter_context();
}

cudaError_t cudaGraphLaunch() { return enter_context(); }
}

}  // namespace stridefuzz::mock
