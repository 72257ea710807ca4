#include "eager/evaluator.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ScalarOps.h>
#include <ATen/ops/view_as_real.h>

#include "eager/libtorch.h"
#include "eager/run.h"
#include "eager/tensors.h"
#include "generators/stand_ins.h"
#include "program/regions.h"

namespace stridefuzz {
namespace {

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

// The tensor's own numbers, as our kernels can read them.
at::Tensor plain_numbers(const at::Tensor& tensor) {
  if (is_shell(dtype_of(tensor))) return tensor.detach().to(at::kDouble);
  if (!tensor.is_complex() && !tensor.is_neg()) return tensor;
  const at::Tensor resolved = tensor.detach().resolve_neg().resolve_conj();
  return resolved.is_complex() ? at::view_as_real(resolved) : resolved;
}

bool may_overlap(const at::TensorBase& tensor) {
  return !tensor.is_non_overlapping_and_dense() &&
         stridefuzz::may_overlap(Geometry{tensor.sizes().vec(), tensor.strides().vec()});
}

bool learn_from(const at::Tensor& tensor, Value& value, size_t binding) {
  if (tensor.layout() != at::kStrided || tensor.is_nested() || !tensor.is_cpu()) return false;
  const at::TensorBase& base = tensor.is_view() ? tensor._base() : tensor;
  Glimpse glimpse{
      .dtype = dtype_of(tensor),
      .geometry = geometry_of(tensor),
      .base_overlaps = may_overlap(base),
      .passes_gradient = tensor.requires_grad() && (!tensor.is_view() || tensor.grad_fn()),
      .base_is_trained_leaf = base.requires_grad() && base.is_leaf()};
  if (tensor.numel() > 0) {
    const at::Tensor numbers = plain_numbers(tensor);
    glimpse.least = extreme(numbers, kernels::Reduction::minimum);
    glimpse.most = extreme(numbers, kernels::Reduction::maximum);
  }
  return learn(value, glimpse, binding);
}

at::Tensor listed(const Args& items, DType dtype) {
  at::Tensor numbers = make_empty({{std::ssize(items)}, {1}}, dtype, at::kCPU);
  for (int64_t i = 0; const Arg& number : items) {
    numbers[i++].copy_(at::native::wrapped_scalar_tensor(
        number.kind == Arg::Kind::real ? c10::Scalar(number.real) : c10::Scalar(number.integer)));
  }
  return numbers;
}

at::Tensor repeated(const at::Tensor& numbers, int64_t count) {
  return numbers.repeat({count / numbers.numel() + 1}).slice(0, 0, count);
}

// _worker/operators/numbers.py draws the same numbers.
at::Tensor storage_for(const Input& input, const Binding& binding, uint64_t seed) {
  constexpr int64_t kPeriod = 16381;  // Repeating numbers costs less than drawing them.
  const int64_t wanted = storage_size(input, binding);
  const int64_t size = input.distinct ? wanted : std::min(wanted, kPeriod);
  Input whole = input;
  whole.sizes = {size};
  whole.layout = Arrangement{};
  whole.dtype = drawn_as(input.dtype);
  at::Tensor drawn;
  if (!input.among.empty()) {
    const Input picks{.dtype = DType::int64, .sizes = {size}, .below = std::ssize(input.among)};
    drawn =
        listed(input.among, whole.dtype).take(make_input(picks, binding, at::kCPU, seed).tensor);
  } else if (is_complex(input.dtype)) {
    drawn = make_random({{size}, {1}}, input.dtype, at::kCPU, seed);
  } else {
    drawn = make_input(whole, binding, at::kCPU, seed).tensor;
  }
  if (size < wanted) drawn = repeated(drawn, wanted);
  // Unlike those with guard bands, the storage of a copy can grow, as it can in Python.
  return drawn.to(scalar_type(input.dtype), /*non_blocking=*/false, /*copy=*/true);
}

// As in Python, and unlike the native pipeline's inputs, the gaps hold numbers too.
at::Tensor input_of(const Input& input, const Binding& binding, const Scope& scope, uint64_t seed) {
  if (input.number) {
    const int64_t number = evaluate(*input.number, binding);
    return at::native::wrapped_scalar_tensor(
        input.dtype == DType::int64 ? c10::Scalar(number) : static_cast<double>(number) / 4);
  }
  const at::Tensor storage =
      input.shares.empty() ? storage_for(input, binding, seed) : scope.at(input.shares);
  const at::Tensor tensor =
      view_of(storage, geometry_of(input.sizes, input.layout, binding), input.dtype);
  if (!input.values.empty())
    tensor.copy_(repeated(listed(input.values, input.dtype), tensor.numel()).view(tensor.sizes()));
  if (input.conj) tensor._set_conj(true);
  if (input.neg) tensor._set_neg(true);
  return tensor.set_requires_grad(input.requires_grad);
}

Tensors run_delimiter(const Program& program, size_t index, const Scope& scope) {
  Tensors results;
  for (const StandIn& stand_in : stand_ins_at(program, index)) {
    at::Tensor x = scope.at(stand_in.value);
    if (stand_in.sliced_dim) x = x.select(*stand_in.sliced_dim, 0);
    if (stand_in.copies) {
      Ints sizes = x.sizes().vec();
      sizes.insert(sizes.begin(), scope.at(stand_in.copies->text).size(stand_in.copies->integer));
      x = x.expand(sizes).contiguous();
    }
    if (stand_in.is_negated) x = x.neg();
    results.push_back(stand_in.is_cloned ? x.clone() : x);
  }
  return results;
}

// Python takes a number for a tensor in these alone.
constexpr auto kTakeNumbers = std::to_array<std::string_view>(
    {"add",      "add_",        "copy",         "copy_",         "div",      "div_",
     "divide",   "divide_",     "floor_divide", "floor_divide_", "mul",      "mul_",
     "multiply", "multiply_",   "sub",          "sub_",          "subtract", "subtract_",
     "to",       "true_divide", "true_divide_", "_conj",         "_to_copy"});

// The dispatcher takes more than a program can do in Python.
void check_as_python_would(const Call& call, const c10::FunctionSchema& schema,
                           const Scope& scope) {
  const auto is_list = [](const c10::Argument& x) { return x.type()->cast<c10::ListType>(); };
  TORCH_CHECK(schema.returns().size() < 2 ||
                  std::ranges::all_of(schema.returns(), [&](auto& x) { return !is_list(x); }),
              "its result is nested");
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Arg& arg = call.args[i].without_keyword();
    const bool is_number = arg.kind == Arg::Kind::tensor
                               ? scope.at(arg.text).unsafeGetTensorImpl()->is_wrapped_number()
                               : arg.kind != Arg::Kind::none && arg.kind != Arg::Kind::list;
    if (!is_number) continue;
    const size_t place = call.args[i].kind == Arg::Kind::keyword
                             ? schema.argumentIndexWithName(call.args[i].text).value()
                             : i;
    const c10::TypePtr& type = schema.arguments().at(place).type();
    const auto optional = type->cast<c10::OptionalType>();
    TORCH_CHECK(
        (optional ? optional->getElementType() : type)->kind() != c10::TypeKind::TensorType ||
            std::ranges::count(kTakeNumbers, short_name(call.op)) > 0,
        "it takes no number for a tensor");
  }
}

Tensors run_call(const Program& program, size_t index, const Scope& scope) {
  const Call& call = program.calls[index];
  if (is_delimiter(call)) return run_delimiter(program, index, scope);
  const c10::OperatorHandle op = find_op(call.op);
  check_as_python_would(call, op.schema(), scope);
  if (op.hasTag(at::Tag::nondeterministic_seeded))
    at::Generator(at::detail::getDefaultCPUGenerator()).set_current_seed(index);
  Tensors results =
      dispatch(has_regions(program) ? with_autocast_of_block(program, index) : call, scope);
  if (gives_arbitrary_values(call.op)) results[0].detach().zero_();
  return results;
}

class LibTorchEvaluator final : public Evaluator {
 public:
  LibTorchEvaluator() { set_up_libtorch(); }

  void restart(const Program& program) override {
    scopes_.assign(program.bindings.size(), {});
    for (size_t i = 0; i < scopes_.size(); ++i) {
      uint64_t seed = 0;
      for (const Input& input : program.inputs) {
        scopes_[i][input.name] = input_of(input, program.bindings[i], scopes_[i], ++seed);
      }
      for (size_t index = 0; index < program.calls.size(); ++index) {
        const Call& call = program.calls[index];
        const Tensors results = run_call(program, index, scopes_[i]);
        for (size_t r = 0; r < results.size(); ++r) scopes_[i][call.results.at(r)] = results[r];
      }
    }
  }

  Value define_last_input(const Program& program) override {
    const Input& input = program.inputs.back();
    Value value{input.name};
    for (size_t i = 0; i < scopes_.size(); ++i) {
      const at::Tensor tensor =
          input_of(input, program.bindings[i], scopes_[i], program.inputs.size());
      learn_from(scopes_[i][input.name] = tensor, value, i);
    }
    return value;
  }

  std::optional<Results> run_last_call(const Program& program, int64_t max_elements) override {
    const Call& call = program.calls.back();
    try {
      std::vector<Tensors> runs;
      for (const Scope& scope : scopes_) {
        runs.push_back(run_call(program, program.calls.size() - 1, scope));
        if (runs.back().empty() || runs.back().size() != runs.front().size()) return std::nullopt;
      }
      Results results{.unpacks = is_delimiter(call) || returns_many(call.op)};
      for (size_t r = 0; r < runs.front().size(); ++r) {
        Value value{call.results[0] + (results.unpacks ? "_" + std::to_string(r) : "")};
        results.names.push_back(value.name);
        for (size_t i = 0; i < runs.size(); ++i) scopes_[i][value.name] = runs[i][r];
        const at::Tensor& first = runs.front()[r];
        if (!first.defined() || first.is_quantized() ||
            first.unsafeGetTensorImpl()->is_wrapped_number())
          continue;
        for (size_t i = 0; i < runs.size(); ++i) {
          if (runs[i][r].numel() > max_elements || !learn_from(runs[i][r], value, i)) {
            return std::nullopt;
          }
        }
        if (!is_delimiter(call) && find_op(call.op).hasTag(at::Tag::dynamic_output_shape) &&
            trusts_open_sizes_tag(call)) {
          value.usable = false;
        }
        value.storage = aliased_operand(call, value.name);
        results.tensors.push_back(value);
      }
      return results;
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
  std::string aliased_operand(const Call& call, const std::string& result) const {
    for (const std::string& operand : call.operands()) {
      for (const Scope& scope : scopes_) {
        if (scope.at(operand).defined() && scope.at(result).is_alias_of(scope.at(operand))) {
          return operand;
        }
      }
    }
    return "";
  }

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
