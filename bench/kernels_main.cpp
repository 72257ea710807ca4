// Our kernels beside ATen's, on the GPU if there is one. Usage: bench-kernels [SIDE]

#include <ATen/ops/add.h>
#include <ATen/ops/allclose.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/sum.h>

#include <chrono>
#include <cstdio>
#include <functional>

#include "eager/libtorch.h"
#include "eager/tensors.h"

namespace stridefuzz {
namespace {

using Work = std::function<void()>;

class Table {
 public:
  explicit Table(at::Device device)
      : marker_(at::randn({1}, device)), launches_(device.is_cuda() ? 50 : 1) {
    std::printf("%-10s%-30s%10s%10s%13s\n", "dtype", "kernel", "ours GB/s", "ATen GB/s",
                "ours / ATen");
  }

  // `passes` is how many times the size of `x` has to be read or written.
  void row(const char* name, const at::Tensor& x, int passes, const Work& ours,
           const Work& aten) const {
    const double gigabytes = static_cast<double>(x.nbytes()) * passes / 1e9;
    const double our_rate = gigabytes / best_seconds(ours);
    const double aten_rate = gigabytes / best_seconds(aten);
    std::printf("%-10s%-30s%10.1f%10.1f%13.2f\n", c10::toString(x.scalar_type()), name, our_rate,
                aten_rate, our_rate / aten_rate);
  }

 private:
  double best_seconds(const Work& work) const {
    double best = HUGE_VAL;
    for (int round = 0; round < 5; ++round) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < launches_; ++i) work();
      marker_.item();  // Waits for the stream.
      best = std::min(
          best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    return best / launches_;
  }

  at::Tensor marker_;
  int launches_;
};

void measure(const Table& table, const at::TensorOptions& options, int64_t side) {
  const kernels::Device device = kernel_device(options.device());
  const at::Tensor x = at::randn({side, side}, options);
  const at::Tensor twin = x.clone();
  at::Tensor out = at::empty({side, side}, options);
  const auto pointwise = [&](kernels::Op op, const at::Tensor& to, const at::Tensor& a,
                             const at::Tensor& b) {
    kernels::Pointwise call{
        op, kernels::Precision::float32, kernel_shape(to), kernel_view(to), {{{kernel_view(a)}}}};
    if (b.defined()) call.operands[1].view = kernel_view(b);
    return [=] { kernels::run(device, call); };
  };
  const auto copy = [&](const char* name, const at::Tensor& from) {
    const at::Tensor to = out.view(from.sizes());
    table.row(name, x, 2, pointwise(kernels::Op::copy, to, from, {}), [&] { to.copy_(from); });
  };
  copy("copy, contiguous", x);
  copy("copy, transposed", x.t());
  copy("copy, from channels_last", x.view({-1, 32, 32, 64}).permute({0, 3, 1, 2}));
  for (const at::Tensor& y : {twin, twin.t()}) {
    table.row(y.is_contiguous() ? "add, contiguous" : "add, one transposed", x, 3,
              pointwise(kernels::Op::add, out, x, y), [&] { at::add_out(out, x, y); });
  }
  for (const uint32_t dims : {2, 1, 3}) {
    const std::vector<int64_t> named =
        dims == 3 ? std::vector<int64_t>{0, 1} : std::vector<int64_t>{dims - 1};
    at::Tensor total = at::sum(x, named, /*keepdim=*/true);
    const kernels::Reduce call{kernels::Reduction::sum, kernels::Precision::float32,
                               kernel_shape(x),         dims,
                               kernel_view(total),      kernel_view(x)};
    table.row(
        dims == 3   ? "sum, all"
        : dims == 2 ? "sum, each row"
                    : "sum, each column",
        x, 1, [&] { kernels::run(device, call); }, [&] { at::sum_out(total, x, named, true); });
  }
  for (const at::Tensor& y : {twin, twin.t().contiguous().t()}) {
    const kernels::Pair pair{kernel_shape(x), kernel_view(x), kernel_view(y), 1e-5, 1e-8};
    table.row(
        y.is_contiguous() ? "allclose, contiguous" : "allclose, one transposed", x, 2,
        [&] {
          kernels::count_differences(device, {&pair, 1});
        },
        [&] { at::allclose(x, y); });
  }
}

void benchmark(const char* given_side) {
  set_up_libtorch();
  const std::string why_no_cuda = enable_cuda();
  const at::Device device = why_no_cuda.empty() ? at::kCUDA : at::kCPU;
  const int64_t side = given_side != nullptr ? std::stoll(given_side)
                       : device.is_cuda()    ? 16384
                                             : 2048;
  TORCH_CHECK(side > 0 && side % 256 == 0, "SIDE must be a multiple of 256");
  std::printf("%ld x %ld elements on %s\n", side, side,
              device.is_cuda() ? "the GPU" : ("one CPU thread (" + why_no_cuda + ")").c_str());
  const Table table(device);
  for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16}) {
    measure(table, at::TensorOptions(device).dtype(dtype), side);
  }
}

}  // namespace
}  // namespace stridefuzz

int main(int argc, char** argv) {
  try {
    stridefuzz::benchmark(argc > 1 ? argv[1] : nullptr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
