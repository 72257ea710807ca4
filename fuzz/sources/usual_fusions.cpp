#include <fmt/format.h>

#include "fuzz/sources/seeds.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kInputs = R"(stridefuzz program 1
input a: float32[3, 4]
input b: float32[4, 5]
input c: float32[3, 5]
input d: float32[3, 5]
input p: float32[3, 5] positive
input bias: float32[5]
input gain: float32[5]
input weight: float32[5, 4]
input left: float32[2, 3, 4]
input right: float32[2, 4, 5]
input image: float32[2, 4, 6, 6]
input kernel: float32[5, 4, 3, 3]
input mean: float32[5]
input variance: float32[5] positive
)";

// Each gives h, which an activation then takes.
constexpr std::array kHeads{
    "h = aten.addmm.default(bias, a, b)",
    "h = aten.linear.default(a, weight, bias)",
    "m = aten.mm.default(a, b)\nh = aten.add.Tensor(m, bias)",
    "h = aten.baddbmm.default(c, left, right)",
    "h = aten.conv2d.default(image, kernel, bias)",
    "m = aten.conv2d.default(image, kernel)\n"
    "h = aten.batch_norm.default(m, gain, bias, mean, variance, False, 0.1, 1e-05, False)",
    "h = aten.add.Tensor(c, d)"};
constexpr std::array kActivations{"relu", "gelu", "silu"};
constexpr std::array kGates{"sigmoid", "tanh", "hardsigmoid"};

// Each gives y.
constexpr std::array kChains{
    "m = aten.mul.Tensor(c, d)\ny = aten.add.Tensor(m, p)",
    "m = aten.mul.Tensor(c, 2.0)\ny = aten.mul.Tensor(m, 0.5)",
    "m = aten.sqrt.default(p)\ny = aten.div.Tensor(c, m)",
    "m = aten.clamp_min.default(c, 0.0)\ny = aten.clamp_max.default(m, 1.0)",
    "m = aten.softplus.default(c)\nn = aten.tanh.default(m)\ny = aten.mul.Tensor(c, n)",
    "m = aten.silu.default(c)\ny = aten.mul.Tensor(m, d)",
    "m = aten.add.Tensor(c, d)\ny = aten.layer_norm.default(m, [5], gain, bias)",
    "m = aten.pow.Tensor_Scalar(c, 2)\nn = aten.mean.dim(m, [-1], True)\n"
    "e = aten.add.Tensor(n, 1e-05)\nr = aten.rsqrt.default(e)\ny = aten.mul.Tensor(c, r)",
    "m = aten.exp.default(c)\nn = aten.sum.dim_IntList(m, [-1], True)\ny = aten.div.Tensor(m, n)",
    "m = aten.softmax.int(c, -1)\ny = aten.log.default(m)",
    "m = aten.bmm.default(left, right)\nn = aten.div.Tensor(m, 2.0)\ny = aten.softmax.int(n, -1)",
    "m = aten.transpose.int(weight, 0, 1)\ny = aten.mm.default(a, m)",
    "m = aten.permute.default(left, [1, 2, 0])\ny = aten.permute.default(m, [2, 0, 1])",
    "m = aten.to.dtype(c, torch.float16)\ny = aten.to.dtype(m, torch.float32)",
    "m = aten.constant_pad_nd.default(image, [1, 1, 1, 1], 0.0)\n"
    "y = aten.conv2d.default(m, kernel)"};

}  // namespace

std::vector<CompilerPattern> usual_fusions() {
  std::vector<CompilerPattern> patterns;
  const auto add = [&](const std::string& calls) {
    const Program program = parse_program(fmt::format("{}{}\noutput y\n", kInputs, calls));
    patterns.push_back({.name = "usual fusion", .program = tidied(program), .is_example = true});
  };
  for (const char* head : kHeads) {
    for (const char* activation : kActivations)
      add(fmt::format("{}\ny = aten.{}.default(h)", head, activation));
  }
  for (const char* gate : kGates)
    add(fmt::format("m = aten.{}.default(c)\ny = aten.mul.Tensor(c, m)", gate));
  std::ranges::for_each(kChains, add);
  return patterns;
}

}  // namespace stridefuzz
