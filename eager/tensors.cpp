#include "eager/tensors.h"

#include <c10/core/Allocator.h>

#include <algorithm>
#include <numeric>

#include "eager/dispatch.h"
#include "eager/libtorch.h"

namespace stridefuzz {
namespace {

constexpr int64_t kGuardElements = 16;  // Keeps the storage aligned for vectors.

static_assert([] {
  using enum kernels::Type;
  constexpr std::array kInOrderOfDType{float32, float64, float16, bfloat16, int64,
                                       int32,   int16,   int8,    uint8,    boolean};
  return std::ranges::is_sorted(kInOrderOfDType) &&
         static_cast<int>(boolean) == static_cast<int>(DType::boolean);
}());

// Neighbours differ by more than one, so that no kernel gets a sorted or a consecutive run.
void fill_distinct(const at::Tensor& tensor, int64_t bound, uint64_t seed) {
  int64_t step = 7;
  while (std::gcd(step, bound) != 1) ++step;
  const Geometry whole{{storage_size(tensor)}, {1}};
  const at::Tensor numbers = make_empty(whole, DType::int64, at::kCPU);
  for (int64_t i = 0; i < numbers.numel(); ++i) {
    numbers.data_ptr<int64_t>()[i] = (static_cast<int64_t>(seed % bound) + i * step) % bound;
  }
  view_of(tensor, whole, DType::int64).copy_(numbers);
}

at::Tensor tensor_on(c10::Storage storage, const Geometry& geometry, DType dtype) {
  const auto type = c10::scalarTypeToTypeMeta(scalar_type(dtype));
  TORCH_CHECK(
      geometry.numel() == 0 || geometry.storage_size() * type.itemsize() <= storage.nbytes(),
      "a view reaches beyond its storage");
  const c10::DispatchKeySet keys(storage.device().is_cuda() ? c10::DispatchKey::CUDA
                                                            : c10::DispatchKey::CPU);
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, type);
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(geometry.sizes, geometry.strides,
                                                      geometry.offset);
  return tensor;
}

GuardedTensor make_guarded(const Geometry& geometry, DType dtype, at::Device device,
                           kernels::Fill fill) {
  const int64_t size = geometry.storage_size();
  const at::Tensor buffer = make_empty({{size + 2 * kGuardElements}, {1}}, dtype, device);
  void* inner = static_cast<char*>(buffer.data_ptr()) + kGuardElements * buffer.itemsize();
  c10::DataPtr data(
      inner, new at::Tensor(buffer), [](void* owner) { delete static_cast<at::Tensor*>(owner); },
      buffer.device());
  const at::Tensor tensor = tensor_on(
      c10::Storage(c10::Storage::use_byte_size_t(), size * buffer.itemsize(), std::move(data)),
      geometry, dtype);
  fill.buffer = buffer.data_ptr();
  fill.buffer_size = buffer.numel();
  fill.shape = kernel_shape(tensor);
  fill.view = kernel_view(tensor);
  kernels::run(kernel_device(device), fill);
  return {tensor, buffer};
}

}  // namespace

Geometry geometry_of(const at::Tensor& tensor) {
  return {tensor.sizes().vec(), tensor.strides().vec(), tensor.storage_offset()};
}

int64_t storage_size(const at::Tensor& tensor) {
  return static_cast<int64_t>(tensor.storage().nbytes() / tensor.itemsize());
}

at::Tensor make_empty(const Geometry& geometry, DType dtype, at::Device device) {
  const size_t bytes = geometry.storage_size() * c10::elementSize(scalar_type(dtype));
  return tensor_on(
      c10::Storage(c10::Storage::use_byte_size_t(), bytes, c10::GetAllocator(device.type()), true),
      geometry, dtype);
}

at::Tensor view_of(const at::Tensor& base, const Geometry& geometry, DType dtype) {
  return tensor_on(base.storage(), geometry, dtype);
}

at::Tensor copy_with_storage(const at::Tensor& tensor, std::optional<DType> dtype) {
  const Geometry whole{{storage_size(tensor)}, {1}};
  const at::Tensor storage = make_empty(whole, dtype.value_or(dtype_of(tensor)), tensor.device());
  storage.copy_(view_of(tensor, whole, dtype_of(tensor)));
  return view_of(storage, geometry_of(tensor), dtype_of(storage));
}

kernels::Device kernel_device(at::Device device) {
  if (!device.is_cuda()) return kernels::Device::cpu;
  return is_on_mock() ? kernels::Device::mock : kernels::Device::cuda;
}

kernels::Shape kernel_shape(const at::Tensor& tensor) {
  TORCH_CHECK(tensor.dim() <= kernels::kMaxRank, "the kernels take at most ", kernels::kMaxRank,
              " dimensions");
  kernels::Shape shape{static_cast<int>(tensor.dim())};
  std::ranges::copy(tensor.sizes(), shape.sizes.begin());
  return shape;
}

kernels::View kernel_view(const at::Tensor& tensor) {
  TORCH_CHECK(dtype_of(tensor) <= DType::boolean && tensor.dim() <= kernels::kMaxRank,
              "the kernels cannot hold this tensor");
  kernels::View view{tensor.data_ptr(), static_cast<kernels::Type>(dtype_of(tensor))};
  std::ranges::copy(tensor.strides(), view.strides.begin());
  return view;
}

GuardedTensor make_input(const Input& input, const Binding& binding, at::Device device,
                         uint64_t seed) {
  kernels::Fill fill{.seed = seed};
  if (!is_differentiable(input.dtype)) {
    const auto [low, high] = integer_range(input);
    fill = {.distribution = kernels::Fill::Distribution::uniform,
            .low = static_cast<double>(low),
            .high = static_cast<double>(evaluate(high, binding)),
            .seed = seed};
  } else if (input.positive) {
    fill = {.distribution = kernels::Fill::Distribution::uniform,
            .low = 0.5,
            .high = 1.5,
            .seed = seed};
  }
  GuardedTensor made =
      make_guarded(geometry_of(input.sizes, input.layout, binding), input.dtype, device, fill);
  if (input.distinct) fill_distinct(made.tensor, evaluate(*input.below, binding), seed);
  return made;
}

at::Tensor make_random(const Geometry& geometry, DType dtype, at::Device device, uint64_t seed) {
  if (!is_complex(dtype)) return make_guarded(geometry, dtype, device, {.seed = seed}).tensor;
  const DType part = dtype == DType::complex64 ? DType::float32 : DType::float64;
  return view_of(make_random({{2 * geometry.storage_size()}, {1}}, part, device, seed), geometry,
                 dtype);
}

}  // namespace stridefuzz
