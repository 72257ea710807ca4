#include "eager/dispatch.h"

#include <ATen/ScalarOps.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace stridefuzz {
namespace {

using DTypes = std::pair<DType, c10::ScalarType>;
constexpr auto kScalarTypes = std::to_array<DTypes>({{DType::float32, at::kFloat},
                                                     {DType::float64, at::kDouble},
                                                     {DType::float16, at::kHalf},
                                                     {DType::bfloat16, at::kBFloat16},
                                                     {DType::int64, at::kLong},
                                                     {DType::int32, at::kInt},
                                                     {DType::int16, at::kShort},
                                                     {DType::int8, at::kChar},
                                                     {DType::uint8, at::kByte},
                                                     {DType::boolean, at::kBool},
                                                     {DType::complex64, at::kComplexFloat},
                                                     {DType::complex128, at::kComplexDouble},
                                                     {DType::uint16, at::kUInt16},
                                                     {DType::uint32, at::kUInt32},
                                                     {DType::uint64, at::kUInt64},
                                                     {DType::float8_e4m3fn, at::kFloat8_e4m3fn},
                                                     {DType::float8_e5m2, at::kFloat8_e5m2}});

// Sizes are symbolic while tracing.
c10::SymInt integer_of(const Arg& arg, const Scope& scope) {
  if (arg.kind == Arg::Kind::size) return scope.at(arg.text).sym_size(arg.integer);
  if (arg.kind != Arg::Kind::arithmetic) return arg.integer;
  const c10::SymInt left = integer_of(arg.items[0], scope);
  const c10::SymInt right = integer_of(arg.items[1], scope);
  if (left.maybe_as_int() && right.maybe_as_int()) {
    return apply_arithmetic(*left.maybe_as_int(), arg.text, *right.maybe_as_int());
  }
  if (arg.text == "+" || arg.text == "-") return arg.text == "+" ? left + right : left - right;
  return arg.text == "*" ? left * right : arg.text == "%" ? left % right : left / right;
}

// As Python computes it, but for the last digit of a float.
c10::Scalar number_of(const Arg& arg, const Scope& scope) {
  if (is_size_expression(arg)) return integer_of(arg, scope).guard_int(__FILE__, __LINE__);
  if (arg.kind == Arg::Kind::real) return arg.real;
  if (arg.kind == Arg::Kind::tensor) return scope.at(arg.text).item();
  const c10::Scalar left = number_of(arg.items[0], scope);
  const double x = left.toDouble();
  if (arg.items.size() == 1) return c10::Scalar(std::nearbyint(x)).toLong();
  const c10::Scalar right = number_of(arg.items[1], scope);
  const double y = right.toDouble();
  const bool are_integers = left.isIntegral(true) && right.isIntegral(true);
  if (arg.text == "min" || arg.text == "max")
    return (arg.text == "min" ? y < x : y > x) ? right : left;
  if (arg.text == "round") {
    const c10::Scalar rounded = std::nearbyint(x * std::pow(10, y)) / std::pow(10, y);
    return are_integers ? c10::Scalar(rounded.toLong()) : rounded;
  }
  if (are_integers && arg.text != "/")
    return apply_arithmetic(left.toLong(), arg.text, right.toLong());
  if (arg.text == "+" || arg.text == "-") return arg.text == "+" ? x + y : x - y;
  if (arg.text == "*") return x * y;
  TORCH_CHECK(y != 0, "division by zero");
  return arg.text == "/" ? x / y : arg.text == "//" ? std::floor(x / y) : x - y * std::floor(x / y);
}

bool is_computed_number(const Arg& arg, const c10::TypePtr& type, const Scope& scope) {
  if (arg.kind == Arg::Kind::tensor) {
    return type->kind() != c10::TypeKind::TensorType &&
           scope.at(arg.text).unsafeGetTensorImpl()->is_wrapped_number();
  }
  return arg.kind == Arg::Kind::function ||
         (arg.kind == Arg::Kind::arithmetic && !is_size_expression(arg));
}

c10::IValue constant_named(const std::string& name) {
  if (is_quantized_dtype(name))
    return name == "quint8" ? at::kQUInt8 : name == "qint8" ? at::kQInt8 : at::kQInt32;
  if (const std::optional<DType> dtype = dtype_named(name)) return scalar_type(*dtype);
  if (name == "channels_last") return at::MemoryFormat::ChannelsLast;
  if (name == "channels_last_3d") return at::MemoryFormat::ChannelsLast3d;
  return name == "preserve_format" ? at::MemoryFormat::Preserve : at::MemoryFormat::Contiguous;
}

c10::IValue convert(const Arg& arg, c10::TypePtr type, const Scope& scope) {
  if (arg.kind == Arg::Kind::none) return {};
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  if (const auto list_type = type->cast<c10::ListType>()) {
    TORCH_CHECK(arg.kind == Arg::Kind::list, "expected a list, not ", to_text(arg));
    std::vector<c10::IValue> items;
    for (const Arg& item : arg.items) {
      items.push_back(convert(item, list_type->getElementType(), scope));
    }
    // Kernels tell a list of symbolic integers by its element type.
    const bool is_symbolic = std::ranges::any_of(items, &c10::IValue::isSymInt);
    const bool has_integers = list_type->getElementType()->kind() == c10::TypeKind::SymIntType;
    c10::impl::GenericList list(has_integers && !is_symbolic ? c10::IntType::get()
                                                             : list_type->getElementType());
    for (c10::IValue& item : items) list.push_back(std::move(item));
    return list;
  }
  if (is_computed_number(arg, type, scope)) return coerced(number_of(arg, scope), type);
  switch (arg.kind) {
    case Arg::Kind::tensor: return scope.at(arg.text);
    case Arg::Kind::device: return scope.at(arg.text).device();
    case Arg::Kind::string: return arg.text;
    case Arg::Kind::constant: return constant_named(arg.text);
    case Arg::Kind::boolean: return coerced(arg.integer != 0, type);
    case Arg::Kind::real: return coerced(arg.real, type);
    default:
      TORCH_CHECK(arg.kind != Arg::Kind::list, "expected ", type->str(), ", not a list");
      const c10::SymInt integer = integer_of(arg, scope);
      const bool stays_symbolic =
          type->kind() == c10::TypeKind::SymIntType || type->kind() == c10::TypeKind::NumberType;
      return stays_symbolic ? integer : coerced(integer.guard_int(__FILE__, __LINE__), type);
  }
}

torch::jit::Stack stack_for(const Call& call, const c10::FunctionSchema& schema,
                            const Scope& scope) {
  torch::jit::Stack stack;
  size_t taken = 0;
  for (const c10::Argument& parameter : schema.arguments()) {
    const Arg* given = nullptr;
    for (size_t i = 0; i < call.args.size(); ++i) {
      const Arg& arg = call.args[i];
      if (arg.kind != Arg::Kind::keyword) {
        if (i == stack.size() && !parameter.kwarg_only()) given = &arg;
      } else if (arg.text == parameter.name()) {
        given = arg.items.data();
      }
    }
    TORCH_CHECK(given || parameter.default_value(), call.op, " needs '", parameter.name(), "'");
    stack.push_back(given ? convert(*given, parameter.real_type(), scope)
                          : *parameter.default_value());
    taken += given ? 1 : 0;
  }
  TORCH_CHECK(taken == call.args.size(), "these arguments do not fit ", schema);
  return stack;
}

}  // namespace

c10::ScalarType scalar_type(DType dtype) {
  return std::ranges::find(kScalarTypes, dtype, &DTypes::first)->second;
}

DType dtype_of(c10::ScalarType type) {
  const auto* found = std::ranges::find(kScalarTypes, type, &DTypes::second);
  TORCH_CHECK(found != kScalarTypes.end(), "programs have no dtype ", type);
  return found->first;
}

DType dtype_of(const at::Tensor& tensor) { return dtype_of(tensor.scalar_type()); }

c10::IValue coerced(const c10::IValue& number, const c10::TypePtr& type) {
  if (type->kind() == c10::TypeKind::FloatType) return number.toScalar().toDouble();
  if (type->kind() != c10::TypeKind::TensorType) return number;
  return at::native::wrapped_scalar_tensor(number.toScalar());
}

c10::OperatorHandle find_op(const std::string& schema_name) {
  static thread_local std::unordered_map<std::string, c10::OperatorHandle> known;
  if (const auto found = known.find(schema_name); found != known.end()) return found->second;
  const std::string overload = schema_name.substr(schema_name.rfind('.') + 1);
  const auto op = c10::Dispatcher::singleton().findSchema(
      {schema_name.substr(0, schema_name.find('.')) + "::" + short_name(schema_name),
       overload == "default" ? "" : overload});
  TORCH_CHECK(op, "LibTorch has no operator ", schema_name);
  return known.emplace(schema_name, *op).first->second;
}

Tensors dispatch(const Call& call, const Scope& scope) {
  const c10::OperatorHandle op = find_op(call.op);
  torch::jit::Stack stack = stack_for(call, op.schema(), scope);
  const c10::AutoGradMode grad_mode(c10::GradMode::is_enabled() && !call.marks.no_grad);
  // Autocast is on where its key is not excluded. The CPU's dtype for it is bfloat16.
  const c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
  const c10::impl::ForceDispatchKeyGuard autocast(
      keys.included_,
      call.marks.autocast ? keys.excluded_.remove(c10::DispatchKey::AutocastCPU) : keys.excluded_);
  op.callBoxed(stack);
  Tensors results;
  for (const c10::IValue& result : stack) {
    if (result.isTensorList()) {
      for (const at::Tensor& item : result.toTensorVector()) results.push_back(item);
    } else if (result.isScalar()) {
      results.push_back(at::native::wrapped_scalar_tensor(result.toScalar()));
    } else {
      results.push_back(result.isTensor() ? result.toTensor() : at::Tensor());
    }
  }
  if (stack.empty()) results.emplace_back();
  return results;
}

bool returns_many(const std::string& schema_name) {
  const auto& returns = find_op(schema_name).schema().returns();
  return returns.size() > 1 ||
         (returns.size() == 1 && returns[0].type()->kind() == c10::TypeKind::ListType);
}

}  // namespace stridefuzz
