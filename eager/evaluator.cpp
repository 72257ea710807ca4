#include "eager/evaluator.h"

#include "eager/libtorch.h"
#include "eager/run.h"
#include "eager/tensors.h"

namespace stridefuzz {
namespace {

// Other data, in another PyTorch, must stay clear of overflow and of a logarithm's pole too.
constexpr double kLargest = 1e4;
constexpr double kLeastPositive = 0.01;

bool is_expanded(const at::TensorBase& tensor) {
  return std::ranges::count(tensor.strides(), 0) > 0;
}

// On a tiny tensor, our kernel takes a fraction of the time of a dispatcher call.
double extreme(const at::Tensor& tensor, kernels::Reduction which) {
  double result = 0;
  kernels::run(kernels::Device::cpu, kernels::Reduce{which,
                                                     kernels::Precision::float64,
                                                     kernel_shape(tensor),
                                                     ~0U,
                                                     {&result, kernels::Type::float64},
                                                     kernel_view(tensor)});
  return result;
}

// Adds what the tensor shows under one more binding. False if it is unfit to build on.
bool learn(Value& value, const at::Tensor& tensor, size_t binding) {
  if (binding == 0) {
    value = {value.name, dtype_of(tensor), Shape(tensor.dim()), tensor.requires_grad(), true, true};
  }
  if (tensor.dim() != value.rank()) return false;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) value.shape[dim].set(binding, tensor.size(dim));
  // Writing to a view writes to its base, whose elements may be there twice even if the view's are
  // not.
  const at::TensorBase& base = tensor.is_view() ? tensor._base() : tensor;
  value.writable = value.writable && !(base.requires_grad() && base.is_leaf()) &&
                   !is_expanded(tensor) && !is_expanded(base);
  if (tensor.numel() == 0) return true;
  const double least = extreme(tensor, kernels::Reduction::minimum);
  value.positive = value.positive && least >= kLeastPositive;
  return least >= -kLargest && extreme(tensor, kernels::Reduction::maximum) <= kLargest;
}

class LibTorchEvaluator final : public Evaluator {
 public:
  LibTorchEvaluator() { set_up_libtorch(); }

  void reset() override { scopes_.clear(); }

  Value define_last_input(const Program& program) override {
    const Input& input = program.inputs.back();
    scopes_.resize(program.bindings.size());
    Value value{input.name};
    for (size_t i = 0; i < scopes_.size(); ++i) {
      scopes_[i][input.name] =
          make_input(input, program.bindings[i], at::kCPU, program.inputs.size())
              .tensor.set_requires_grad(input.requires_grad);
      learn(value, scopes_[i][input.name], i);
    }
    return value;
  }

  std::optional<Results> run_last_call(const Program& program, int64_t max_elements) override {
    const Call& call = program.calls.back();
    try {
      std::vector<Tensors> runs;
      for (const Scope& scope : scopes_) {
        runs.push_back(dispatch(call, scope));
        if (runs.back().size() != runs.front().size()) return std::nullopt;
      }
      Results results{.unpacks = returns_many(call.op)};
      for (size_t r = 0; r < runs.front().size(); ++r) {
        Value value{call.results[0] + (results.unpacks ? "_" + std::to_string(r) : "")};
        results.names.push_back(value.name);
        if (!runs.front()[r].defined()) continue;
        for (size_t i = 0; i < runs.size(); ++i) {
          const at::Tensor& tensor = scopes_[i][value.name] = runs[i][r];
          if (tensor.numel() > max_elements || !learn(value, tensor, i)) return std::nullopt;
        }
        results.tensors.push_back(value);
      }
      return results.tensors.empty() ? std::nullopt : std::optional(results);
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }

  bool backward_runs(const Program& program) override {
    try {
      for (const Scope& scope : scopes_) differentiate(program, scope);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

 private:
  static void differentiate(const Program& program, const Scope& scope) {
    Tensors outputs;
    Tensors inputs;
    for (const Output& output : program.outputs) outputs.push_back(scope.at(output.name));
    for (const Input& input : program.inputs) inputs.push_back(scope.at(input.name));
    run_backward(outputs, make_tangents(program, outputs, 0), inputs);
  }

  std::vector<Scope> scopes_;  // One for each binding.
};

}  // namespace

std::unique_ptr<Evaluator> make_libtorch_evaluator() {
  return std::make_unique<LibTorchEvaluator>();
}

}  // namespace stridefuzz
