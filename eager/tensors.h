#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/kernels.h"
#include "program/program.h"

// LibTorch's tensors, made and handed to our kernels without a trip through the dispatcher.
namespace stridefuzz {

Geometry geometry_of(const at::Tensor& tensor);
// In elements of the tensor's dtype.
int64_t storage_size(const at::Tensor& tensor);

at::Tensor make_empty(const Geometry& geometry, DType dtype, at::Device device);
// Throws c10::Error if it would reach beyond the storage.
at::Tensor view_of(const at::Tensor& base, const Geometry& geometry, DType dtype);
// The same layout on a copy of the whole storage, perhaps in another dtype.
at::Tensor copy_with_storage(const at::Tensor& tensor, std::optional<DType> dtype = std::nullopt);

kernels::Device kernel_device(at::Device device);
kernels::Shape kernel_shape(const at::Tensor& tensor);
kernels::View kernel_view(const at::Tensor& tensor);

// A tensor of random numbers. The gaps in its storage, and a band on either side, hold poison.
struct GuardedTensor {
  at::Tensor tensor;
  at::Tensor buffer;  // All of that, flat.
};

// The same seed gives the same numbers. These do not require grad.
GuardedTensor make_input(const Input& input, const Binding& binding, at::Device device,
                         uint64_t seed);
at::Tensor make_random(const Geometry& geometry, DType dtype, at::Device device, uint64_t seed);

}  // namespace stridefuzz
