#include "eager/tensors.h"

#include <ATen/ops/empty.h>

#include <random>

#include "eager/dispatch.h"

namespace stridefuzz {

at::Tensor make_input(const Input& input, const Binding& binding, uint64_t seed) {
  const Geometry geometry = geometry_of(input.sizes, input.layout, binding);
  const at::Tensor storage = at::empty({geometry.storage_size()}, at::kDouble);
  // Seeding PyTorch's Mersenne Twister costs more than filling a tiny tensor does.
  std::minstd_rand random(1 + 7919 * seed);
  random.discard(2);
  const auto fill = [&](auto distribution) {
    std::generate_n(storage.mutable_data_ptr<double>(), storage.numel(),
                    [&] { return static_cast<double>(distribution(random)); });
  };
  if (!is_differentiable(input.dtype)) {
    const auto [low, high] = integer_range(input);
    fill(std::uniform_int_distribution<int64_t>(low, std::max(low, evaluate(high, binding) - 1)));
  } else if (input.positive) {
    fill(std::uniform_real_distribution(0.5, 1.5));
  } else {
    fill(std::normal_distribution());
  }
  return storage.to(scalar_type(input.dtype))
      .as_strided(geometry.sizes, geometry.strides, geometry.offset)
      .detach()
      .set_requires_grad(input.requires_grad);
}

at::Tensor make_tangent(const at::Tensor& output, const Arrangement& arrangement, uint64_t seed) {
  const std::vector<Size> sizes(output.sizes().begin(), output.sizes().end());
  return make_input({.dtype = dtype_of(output), .sizes = sizes, .layout = arrangement}, {}, seed);
}

}  // namespace stridefuzz
