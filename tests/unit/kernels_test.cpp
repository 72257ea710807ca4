// Each test runs on the CPU twins, and on the GPU where there is one. ATen is the yardstick.

#include <ATen/ATen.h>
#include <c10/core/CPUAllocator.h>

#include "eager/dispatch.h"
#include "eager/libtorch.h"
#include "eager/tensors.h"
#include "generators/dice.h"
#include "kernels/loop.h"
#include "tests/unit/support.h"
#include "tracer/graph.h"

namespace stridefuzz {
namespace {

using kernels::Op;

class Kernels : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const std::string why = GetParam() == "cuda" ? enable_cuda() : "";
    if (!why.empty()) GTEST_SKIP() << why;
  }

  at::Device device() const { return GetParam(); }

  template <typename Call>
  void run(const Call& call) const {
    kernels::run(kernel_device(device()), call);
  }

  // Some sizes fill whole vectors and tiles, and some just miss.
  Ints some_sizes() {
    Ints sizes(dice.between(0, 4));
    for (int64_t& size : sizes) {
      size = sizes.size() > 3 ? dice.between(1, 5) : dice.one_of({1, 2, 3, 8, 16, 33, 40, 0, 16});
    }
    return sizes;
  }

  // Returns its place.
  int insert_some_size(Ints& sizes) {
    sizes.resize(std::min<size_t>(sizes.size(), 2));
    const int64_t dim = dice.between(0, std::ssize(sizes));
    sizes.insert(sizes.begin() + dim, dice.between(1, 12));
    return static_cast<int>(dim);
  }

  // Some lie just outside [0, bound).
  at::Tensor some_index(const Ints& sizes, int64_t bound) {
    const at::Tensor index = some_tensor(sizes, DType::int64, /*may_overlap=*/false).tensor;
    return index.copy_(index.mul(7919).remainder(bound + 2) - 1);
  }

  GuardedTensor some_tensor(const Ints& sizes, DType dtype, bool may_overlap = true) {
    Arrangement layout = dice.arrangement(std::ssize(sizes), dice.weighted(Policy().layouts));
    if (!may_overlap) std::ranges::replace(layout.step, 0, 1);
    const Input input{.dtype = dtype, .sizes = {sizes.begin(), sizes.end()}, .layout = layout};
    return make_input(input, {}, device(), ++tensors_made_);
  }

  // The result is right, and all around it is as it was.
  static void expect_written(const GuardedTensor& out, const at::Tensor& before,
                             const at::Tensor& expected) {
    const int64_t guard = (out.buffer.numel() - storage_size(out.tensor)) / 2;
    before.as_strided(out.tensor.sizes(), out.tensor.strides(), guard + out.tensor.storage_offset())
        .copy_(expected);
    const double rtol = out.tensor.itemsize() == 2 && out.tensor.is_floating_point() ? 1e-2 : 1e-5;
    EXPECT_TRUE(at::allclose(out.buffer.to(at::kDouble), before.to(at::kDouble), rtol, 1e-4, true))
        << out.tensor.sizes() << out.tensor.strides() << out.tensor.scalar_type();
  }

  SeededChoices choices{3, 0};
  Dice dice{choices};

 private:
  uint64_t tensors_made_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, Kernels, testing::Values("cpu", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(Kernels, PointwiseHandlesAnyLayouts) {
  for (int round = 0; round < 1500; ++round) {
    const Ints sizes = some_sizes();
    const auto dtype = static_cast<DType>(dice.between(0, 7));
    const at::Tensor a = some_tensor(sizes, dice.chance(10) ? DType::boolean : dtype).tensor;
    const at::Tensor b = some_tensor(sizes, dtype).tensor;
    const GuardedTensor out = some_tensor(sizes, dtype, /*may_overlap=*/false);
    const at::Tensor before = out.buffer.clone();
    kernels::Pointwise call{dice.one_of({Op::copy, Op::add, Op::where}),
                            tracer::exact_precision(dtype),
                            kernel_shape(a),
                            kernel_view(out.tensor),
                            {{{kernel_view(a)}}}};
    if (call.op != Op::copy) call.operands[1].view = kernel_view(b);
    call.operands[2] = {.real = 3, .integer = 3};
    run(call);
    expect_written(out, before,
                   call.op == Op::copy  ? a
                   : call.op == Op::add ? a + b
                                        : at::where(a != 0, b, 3));
  }
}

TEST_P(Kernels, EachOperatorComputesWhatATenDoes) {
  const at::Tensor a =
      at::tensor({-2.5F, -1.0F, 0.0F, 0.5F, 1.0F, 7.0F, NAN, INFINITY}).to(device());
  const at::Tensor b = a.roll(3).nan_to_num(0.5, 2);
  const std::vector<std::pair<Op, at::Tensor>> table{{Op::neg, -a},
                                                     {Op::abs, a.abs()},
                                                     {Op::sub, a - b},
                                                     {Op::mul, a * b},
                                                     {Op::div, a / b},
                                                     {Op::maximum, at::maximum(a, b)},
                                                     {Op::minimum, at::minimum(a, b)},
                                                     {Op::less, a < b},
                                                     {Op::less_equal, a <= b},
                                                     {Op::equal, a == b},
                                                     {Op::pow, a.pow(b)},
                                                     {Op::floor, a.floor()},
                                                     {Op::sqrt, a.sqrt()},
                                                     {Op::exp, a.exp()},
                                                     {Op::expm1, a.expm1()},
                                                     {Op::log, a.log()},
                                                     {Op::log1p, a.log1p()},
                                                     {Op::sin, a.sin()},
                                                     {Op::cos, a.cos()},
                                                     {Op::tanh, a.tanh()},
                                                     {Op::erf, a.erf()},
                                                     {Op::quotient, at::div(a, b, "trunc")},
                                                     {Op::fmod, a.fmod(b)},
                                                     {Op::atan2, a.atan2(b)}};
  for (const auto& [op, expected] : table) {
    const at::Tensor out = at::empty_like(a);
    run(kernels::Pointwise{op,
                           kernels::Precision::float32,
                           kernel_shape(a),
                           kernel_view(out),
                           {{{kernel_view(a)}, {kernel_view(b)}}}});
    EXPECT_TRUE(at::allclose(out, expected.to(at::kFloat), 1e-5, 1e-7, true))
        << static_cast<int>(op);
  }
}

TEST_P(Kernels, CastsRoundAsATenDoes) {
  // Every 16-bit pattern, and the floats on and beside the midpoints between them.
  const at::Tensor patterns =
      at::arange(-32768, 32768, at::TensorOptions(device()).dtype(at::kShort));
  const auto cast = [&](const at::Tensor& from, at::ScalarType type) {
    const at::Tensor to = at::empty_like(from, type);
    run(kernels::Pointwise{Op::copy,
                           kernels::Precision::float32,
                           kernel_shape(to),
                           kernel_view(to),
                           {{{kernel_view(from)}}}});
    EXPECT_TRUE(at::allclose(to.to(at::kDouble), from.to(type).to(at::kDouble), 0, 0, true))
        << type;
  };
  for (const at::ScalarType type : {at::kHalf, at::kBFloat16}) {
    cast(patterns.view(type), at::kFloat);
    const at::Tensor exact = patterns.view(type).to(at::kFloat);
    const at::Tensor midpoints = exact / 2 + exact.roll(1) / 2;
    for (const at::Tensor& floats : {exact, midpoints, midpoints * 1.0000002, exact * 1.0004}) {
      cast(floats, type);
    }
  }
}

TEST_P(Kernels, ReductionsHandleAnyLayoutsAndDimensions) {
  for (int round = 0; round < 600; ++round) {
    const Ints sizes =
        round % 20 == 0 ? Ints{dice.between(1, 3), dice.one_of({20011, 20008}), dice.one_of({1, 5})}
                        : some_sizes();
    const DType dtype =
        dice.one_of({DType::float64, DType::int64, DType::float32, DType::bfloat16});
    const at::Tensor in = some_tensor(sizes, dtype).tensor;
    const auto bits = static_cast<uint32_t>(dice.between(0, (1 << sizes.size()) - 1));
    const bool is_sum =
        in.numel() == 0 || (dice.flag() && (in.numel() < 1000 || in.itemsize() == 8));
    at::Tensor expected = in.to(at::kDouble);
    for (int64_t dim = 0; dim < in.dim(); ++dim) {
      if ((bits >> dim & 1) != 0) {
        expected = is_sum ? expected.sum(dim, true) : expected.amax(dim, true);
      }
    }
    const GuardedTensor out = some_tensor(expected.sizes().vec(), dtype, /*may_overlap=*/false);
    const at::Tensor before = out.buffer.clone();
    run(kernels::Reduce{is_sum ? kernels::Reduction::sum : kernels::Reduction::maximum,
                        tracer::exact_precision(dtype), kernel_shape(in), bits,
                        kernel_view(out.tensor), kernel_view(in)});
    expect_written(out, before, expected);
  }
}

TEST_P(Kernels, ScansHandleAnyLayoutsAndDimensions) {
  for (int round = 0; round < 400; ++round) {
    Ints sizes = some_sizes();
    const int dim = insert_some_size(sizes);
    const DType dtype = dice.one_of({DType::float64, DType::int64, DType::float32});
    const at::Tensor in = some_tensor(sizes, dtype).tensor;
    const GuardedTensor out = some_tensor(sizes, dtype, /*may_overlap=*/false);
    const at::Tensor before = out.buffer.clone();
    const bool is_sum = dice.flag();
    run(kernels::Scan{is_sum ? kernels::Reduction::sum : kernels::Reduction::maximum,
                      tracer::exact_precision(dtype),
                      kernel_shape(in),
                      dim,
                      kernel_view(out.tensor),
                      {kernel_view(in)}});
    expect_written(out, before, is_sum ? in.cumsum(dim) : std::get<0>(in.cummax(dim)));
  }
}

TEST_P(Kernels, GatherGivesZeroForAnIndexOutOfRange) {
  for (int round = 0; round < 400; ++round) {
    Ints sizes = some_sizes();
    const int dim = insert_some_size(sizes);
    const DType dtype = dice.one_of({DType::bfloat16, DType::int64, DType::float32});
    const at::Tensor source = some_tensor(sizes, dtype).tensor;
    const int64_t bound = std::exchange(sizes[dim], dice.between(1, 9));
    const at::Tensor index = some_index(sizes, bound);
    const GuardedTensor out = some_tensor(sizes, dtype, /*may_overlap=*/false);
    const at::Tensor before = out.buffer.clone();
    run(kernels::Gather{tracer::exact_precision(dtype), kernel_shape(index),
                        kernel_view(out.tensor),
                        kernel_view(source.narrow(dim, 0, 1).expand(sizes)), kernel_view(index),
                        source.stride(dim), bound});
    const at::Tensor inside = index.clamp(0, bound - 1);
    expect_written(out, before, source.gather(dim, inside) * (inside == index));
  }
}

TEST_P(Kernels, ScatterAddsRepeatsAndPassesOverAnIndexOutOfRange) {
  for (int round = 0; round < 400; ++round) {
    Ints sizes = some_sizes();
    const int dim = insert_some_size(sizes);
    const DType dtype = dice.one_of({DType::float64, DType::int64, DType::float32});
    const GuardedTensor out = some_tensor(sizes, dtype, /*may_overlap=*/false);
    const at::Tensor before = out.buffer.clone();
    const int64_t bound = std::exchange(sizes[dim], dice.between(1, 9));
    const at::Tensor source = some_tensor(sizes, dtype).tensor;
    const at::Tensor index = some_index(sizes, bound);
    const at::Tensor inside = index.clamp(0, bound - 1);
    const at::Tensor expected = out.tensor.scatter_add(dim, inside, source * (inside == index));
    run(kernels::Scatter{kernels::Reduction::sum,
                         tracer::exact_precision(dtype),
                         kernel_shape(index),
                         dim,
                         kernel_view(out.tensor),
                         kernel_view(index),
                         {kernel_view(source)},
                         bound});
    expect_written(out, before, expected);
  }
}

TEST_P(Kernels, FillPoisonsAllButTheView) {
  const Input input{.sizes = {50, 40}, .layout = Arrangement{.step = {2, 3}, .start = {1, 0}}};
  const auto [tensor, buffer] = make_input(input, {}, device(), 1);
  EXPECT_EQ(buffer.isfinite().sum().item<int64_t>(), 2000);
  EXPECT_TRUE(buffer.slice(0, 0, 16).isnan().all().item<bool>());
  EXPECT_TRUE(buffer.slice(0, -16).isnan().all().item<bool>());
  EXPECT_NEAR(tensor.mean().item<double>(), 0, 0.1);
  EXPECT_NEAR(tensor.std().item<double>(), 1, 0.1);
  EXPECT_TRUE(tensor.equal(make_input(input, {}, device(), 1).tensor));
  EXPECT_FALSE(tensor.equal(make_input(input, {}, device(), 2).tensor));

  const at::Tensor indices =
      make_input({.dtype = DType::int64, .sizes = {99}, .below = 3}, {}, device(), 1).tensor;
  EXPECT_EQ(indices.min().item<int64_t>(), 0);
  EXPECT_EQ(indices.max().item<int64_t>(), 2);
}

TEST_P(Kernels, CompareCountsEachPairsDifferences) {
  Tensors alive;
  std::vector<kernels::Pair> pairs;
  std::vector<uint64_t> expected;
  for (int i = 0; i < 80; ++i) {
    const Ints sizes = some_sizes();
    const auto dtype = static_cast<DType>(dice.between(0, 7));
    const at::Tensor left = alive.emplace_back(some_tensor(sizes, dtype).tensor);
    const at::Tensor right =
        alive.emplace_back(some_tensor(sizes, dtype, /*may_overlap=*/false).tensor);
    const at::Tensor changed = some_tensor(sizes, DType::float32).tensor > 1;
    right.copy_(left + changed);
    pairs.push_back({kernel_shape(left), kernel_view(left), kernel_view(right), 1e-3, 1e-3});
    expected.push_back(changed.sum().item<int64_t>());
  }
  const at::Tensor left = at::tensor({NAN, INFINITY, INFINITY, 1.0F, 1.0F}).to(device());
  const at::Tensor right = at::tensor({NAN, INFINITY, 1.0F, NAN, 1.0005F}).to(device());
  pairs.push_back({kernel_shape(left), kernel_view(left), kernel_view(right), 1e-3, 0});
  expected.push_back(2);
  EXPECT_EQ(kernels::count_differences(kernel_device(device()), pairs), expected);
}

// Only the few pages that the view touches are ever mapped.
TEST_P(Kernels, ReachBeyond32BitOffsets) {
  constexpr int64_t kFar = (int64_t{1} << 31) + 5;
  // Other tests have set a limit on what the CPU's usual allocator gives.
  c10::Allocator* const allocator =
      device().is_cpu() ? c10::GetDefaultCPUAllocator() : c10::GetAllocator(device().type());
  const at::Tensor far =
      make_empty({{0}, {1}}, DType::int8, device())
          .set_({c10::Storage::use_byte_size_t(), 2 * kFar + 1, allocator}, 0, {3}, {kFar});
  const at::Tensor near = at::tensor({1, 2, 4}).to(device());
  run(kernels::Pointwise{Op::copy,
                         kernels::Precision::int64,
                         kernel_shape(far),
                         kernel_view(far),
                         {{{kernel_view(near)}}}});
  const at::Tensor total = at::zeros({1}, near.options());
  run(kernels::Reduce{kernels::Reduction::sum, kernels::Precision::int64, kernel_shape(far), 1,
                      kernel_view(total), kernel_view(far)});
  EXPECT_EQ(far[2].item<int>(), 4);
  EXPECT_EQ(total.item<int>(), 7);
}

TEST(Loop, CoalescesWhatEveryViewAllows) {
  const kernels::Shape shape{4, {2, 1, 3, 4}};
  const kernels::View rows{.strides = {12, 99, 4, 1}};
  const kernels::View gapped{.strides = {24, 0, 4, 1}};
  EXPECT_EQ(kernels::make_plan(shape, {&rows}).rank, 1);
  EXPECT_EQ(kernels::make_plan(shape, {&rows, &gapped}).rank, 2);
}

TEST(Loop, DividesExactlyByMultiplying) {
  for_all(5000, [] {
    const auto any =
        rc::gen::resize(100, rc::gen::inRange<uint32_t>(1, 1U << *rc::gen::inRange(1, 32)));
    const uint32_t divisor = *any;
    for (const uint32_t number : {*any, uint32_t{INT32_MAX}, INT32_MAX / divisor * divisor - 1}) {
      RC_ASSERT(kernels::Divisor<uint32_t>(divisor).divide(number) == number / divisor);
    }
  });
}

}  // namespace
}  // namespace stridefuzz
