#include "eager/evaluator.h"

#include <ATen/Parallel.h>
#include <ATen/ops/aminmax.h>
#include <torch/csrc/autograd/autograd.h>

#include "eager/dispatch.h"
#include "eager/tensors.h"

namespace stridefuzz {
namespace {

// Other data, in another PyTorch, must stay clear of overflow and of a logarithm's pole too.
constexpr double kLargest = 1e4;
constexpr double kLeastPositive = 0.01;

struct SilentWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

// Adds what the tensor shows under one more binding. False if it is unfit to build on.
bool learn(Value& value, const at::Tensor& tensor, size_t binding) {
  if (binding == 0) {
    value = {value.name, dtype_of(tensor), Shape(tensor.dim()), tensor.requires_grad(), true};
  }
  if (tensor.dim() != value.rank()) return false;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) value.shape[dim].set(binding, tensor.size(dim));
  if (tensor.numel() == 0) return true;
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const auto [least, most] = at::aminmax(tensor.is_complex() ? tensor.abs() : tensor);
  value.positive = value.positive && least.item<double>() >= kLeastPositive;
  return least.item<double>() >= -kLargest && most.item<double>() <= kLargest;
}

class LibTorchEvaluator final : public Evaluator {
 public:
  LibTorchEvaluator() { at::set_num_threads(1); }

  void reset() override { scopes_.clear(); }

  Value define_last_input(const Program& program) override {
    const Input& input = program.inputs.back();
    scopes_.resize(program.bindings.size());
    Value value{input.name};
    for (size_t i = 0; i < scopes_.size(); ++i) {
      scopes_[i][input.name] = make_input(input, program.bindings[i], program.inputs.size());
      learn(value, scopes_[i][input.name], i);
    }
    return value;
  }

  std::optional<Results> run_last_call(const Program& program, int64_t max_elements) override {
    const c10::WarningUtils::WarningHandlerGuard quiet(&silent_);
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
    const c10::WarningUtils::WarningHandlerGuard quiet(&silent_);
    try {
      for (const Scope& scope : scopes_) run_backward(program, scope);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

 private:
  static void run_backward(const Program& program, const Scope& scope) {
    Tensors roots;
    Tensors tangents;
    Tensors leaves;
    for (const Output& output : program.outputs) {
      if (!output.tangent) continue;
      roots.push_back(scope.at(output.name));
      tangents.push_back(make_tangent(roots.back(), *output.tangent, tangents.size()));
    }
    for (const Input& input : program.inputs) {
      if (input.requires_grad) leaves.push_back(scope.at(input.name));
    }
    torch::autograd::grad(roots, leaves, tangents, /*retain_graph=*/false, /*create_graph=*/false,
                          /*allow_unused=*/true);
  }

  std::vector<Scope> scopes_;  // One for each binding.
  SilentWarnings silent_;
};

}  // namespace

std::unique_ptr<Evaluator> make_libtorch_evaluator() {
  return std::make_unique<LibTorchEvaluator>();
}

}  // namespace stridefuzz
