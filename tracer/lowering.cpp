#include "tracer/boxing.h"

#include <ATen/ops/full.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/linear_backward.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "eager/dispatch.h"
#include "tracer/traced_tensor.h"

namespace stridefuzz::tracer {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// LibTorch declares this operator, but implements it only for MPS and nested tensors.
std::tuple<at::Tensor, at::Tensor, at::Tensor> linear_gradients(const at::Tensor& x,
                                                                const at::Tensor& grad,
                                                                const at::Tensor& weight,
                                                                std::array<bool, 3> wanted) {
  const at::Tensor rows = grad.reshape({-1, weight.size(0)});
  return {wanted[0] ? grad.matmul(weight) : at::Tensor(),
          wanted[1] ? rows.t().mm(x.reshape({-1, weight.size(1)})) : at::Tensor(),
          wanted[2] ? rows.sum(0) : at::Tensor()};
}

struct WholeLinear : torch::autograd::Function<WholeLinear> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight,
                            const std::optional<at::Tensor>& bias) {
    // Eager often saves a copy, and then allows a later write to the operand. So this always does.
    context->saved_data["x"] = weight.requires_grad() ? x.clone() : x;
    context->saved_data["weight"] = x.requires_grad() ? weight.clone() : weight;
    context->saved_data["has_bias"] = bias.has_value();
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return at::linear(x, weight, bias);
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const bool has_bias = context->saved_data["has_bias"].toBool();
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    const auto [x, weight, bias] = at::linear_backward(
        context->saved_data["x"].toTensor(), grads[0], context->saved_data["weight"].toTensor(),
        {context->needs_input_grad(0), context->needs_input_grad(1),
         has_bias && context->needs_input_grad(2)});
    return {x, weight, bias};
  }
};

bool lower_linear(Stack& stack) {
  [[maybe_unused]] static const torch::Library kBackward = [] {
    torch::Library library(torch::Library::IMPL, "aten", std::nullopt, __FILE__, __LINE__);
    library.impl("linear_backward", torch::dispatch(c10::DispatchKey::CPU, &linear_gradients));
    library.impl("linear_backward", torch::dispatch(c10::DispatchKey::CUDA, &linear_gradients));
    return library;
  }();
  const at::Tensor x = stack[0].toTensor();
  const at::Tensor weight = stack[1].toTensor();
  const auto bias = stack[2].toOptional<at::Tensor>();
  if (weight.dim() != 2 || weight.sym_numel() == 0 || x.sym_numel() == 0 ||
      (bias && (bias->dim() != 1 || bias->sym_size(0) != weight.sym_size(0)))) {
    return false;
  }
  stack = {WholeLinear::apply(x, weight, bias)};
  return true;
}

// The schema is (self, size, [fill_value,] dtype, layout, device, pin_memory).
void lower_to_factory(Stack& stack, const at::Scalar& value) {
  const at::Tensor self = stack[0].toTensor();
  const auto dtype = stack[stack.size() - 4].toOptional<at::ScalarType>();
  stack = {at::full_symint(stack[1].toSymIntVector(), value,
                           self.options().dtype(dtype.value_or(self.scalar_type())))};
}

// LibTorch's own form for scale factors asks for plain sizes. Its schema is (input, output_size,
// [align_corners,] scale_factors), and the kernel's has a scale for each dimension instead.
bool lower_upsample(const std::string& name, Stack& stack) {
  const at::Tensor input = stack[0].toTensor();
  if (!stack[1].isNone() || stack.back().isNone()) return false;
  const std::vector<double> scales = stack.back().toDoubleVector();
  if (std::ssize(scales) != input.dim() - 2) return false;
  stack.pop_back();
  std::vector<c10::SymInt> sizes;
  for (const double scale : scales) {
    const SymReal size = SymReal::of(sym_of(input.sym_size(std::ssize(sizes) + 2)));
    sizes.push_back(sym_int(size.with(SymReal::Op::mul, scale).truncated()));
    stack.emplace_back(scale);
  }
  stack[1] = c10::SymIntArrayRef(sizes);
  find_op(aten_schema_name(short_name(name))).callBoxed(stack);
  return true;
}

std::vector<int64_t> specialised(const std::vector<c10::SymInt>& sizes) {
  std::vector<int64_t> plain;
  plain.reserve(sizes.size());
  for (const c10::SymInt& size : sizes) plain.push_back(sym_of(size).specialise());
  return plain;
}

}  // namespace

void lower(const c10::OperatorHandle& op, Stack& stack) {
  const std::string& name = aten_op(op).name;
  if (name == "aten.linear.default" && lower_linear(stack)) return;
  if (aten_op(op).parameters.size() > 2 && aten_op(op).parameters.back() == "scale_factors" &&
      lower_upsample(name, stack))
    return;
  // LibTorch would read the bits of symbolic sizes as plain ones, or refuse them in backward.
  if ((name == "aten.rms_norm.default" && stack[0].toTensor().is_cuda()) ||
      name == "aten.affine_grid_generator.default")
    stack[1] = specialised(stack[1].toSymIntVector());
  if (name == "aten.new_zeros.default") return lower_to_factory(stack, 0);
  if (name == "aten.new_ones.default") return lower_to_factory(stack, 1);
  if (name == "aten.new_full.default") return lower_to_factory(stack, stack[2].toScalar());
  op.callBoxed(stack);
}

}  // namespace stridefuzz::tracer
