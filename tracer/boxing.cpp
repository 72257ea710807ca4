#include "tracer/boxing.h"

#include <ATen/ScalarOps.h>
#include <ATen/native/TypeProperties.h>

#include <algorithm>
#include <map>

#include "eager/dispatch.h"
#include "eager/tensors.h"
#include "tracer/shapes/shape_rules.h"
#include "tracer/traced_tensor.h"

namespace stridefuzz::tracer {
namespace {

AtenOp describe(const c10::OperatorHandle& handle) {
  const c10::FunctionSchema& schema = handle.schema();
  AtenOp op{.name = schema.name() + "." +
                    (schema.overload_name().empty() ? "default" : schema.overload_name()),
            .is_pointwise = handle.hasTag(at::Tag::pointwise),
            .changes_layout_of_self = handle.hasTag(at::Tag::inplace_view),
            .handle = std::make_shared<c10::OperatorHandle>(handle)};
  op.name.replace(op.name.find("::"), 2, ".");
  if (const auto entry = laws::table().find(op.name); entry != laws::table().end())
    op.laws = &entry->second;
  for (const c10::Argument& parameter : schema.arguments()) {
    if (parameter.alias_info() != nullptr && parameter.alias_info()->isWrite()) {
      const bool is_self = op.parameters.empty() && !parameter.is_out() &&
                           parameter.type()->kind() == c10::TypeKind::TensorType;
      (is_self ? op.writes_to_self : op.writes_to_others) = true;
    }
    op.parameters.push_back(parameter.name());
  }
  return op;
}

c10::IValue boxed(const Argument& arg, c10::TypePtr type,
                  c10::function_ref<at::Tensor(ValueId)> tensor_of, const Bound* bound) {
  const bool takes_tensor = type->kind() == c10::TypeKind::TensorType;
  if (!arg.is_given()) return takes_tensor ? at::Tensor() : c10::IValue();
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  switch (arg.kind) {
    case Argument::Kind::value: return tensor_of(arg.value);
    case Argument::Kind::integer:
      return coerced(bound != nullptr ? (*bound)(arg.integer) : arg.integer.hint(), type);
    case Argument::Kind::real:
      return coerced(bound != nullptr ? arg.real.under(*bound) : arg.real.hint(), type);
    case Argument::Kind::boolean: return coerced(arg.integer.hint() != 0, type);
    case Argument::Kind::string: return arg.text;
    case Argument::Kind::list: {
      c10::impl::GenericList list(type->containedType(0));
      for (const Argument& item : arg.items) {
        list.push_back(boxed(item, list.elementType(), tensor_of, bound));
      }
      return list;
    }
    default: return *arg.other;
  }
}

}  // namespace

const AtenOp& aten_op(const c10::OperatorHandle& handle) {
  static std::unordered_map<const c10::FunctionSchema*, AtenOp> known;
  const auto found = known.find(&handle.schema());
  return found != known.end() ? found->second : known[&handle.schema()] = describe(handle);
}

// Overloads are matched by their parameters, since pow_.Scalar is not pow.Scalar in place.
const AtenOp& functional_form(const AtenOp& op) {
  static std::map<const AtenOp*, const AtenOp*> known;
  if (known.contains(&op)) return *known.at(&op);
  const c10::FunctionSchema& schema = op.handle->schema();
  const auto same_type = [](const c10::Argument& a, const c10::Argument& b) {
    return *a.type() == *b.type();
  };
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    if (name.name + "_" != schema.name()) continue;
    const auto other = c10::Dispatcher::singleton().findSchema(name);
    if (other && !other->schema().is_mutable() &&
        std::ranges::equal(other->schema().arguments(), schema.arguments(), same_type)) {
      return *(known[&op] = &aten_op(*other));
    }
  }
  throw PipelineError("Unsupported", op.name + " has no functional form");
}

std::optional<bool> asks_for_channels_last(const Node& node) {
  const Argument& given = node.arg("memory_format");
  const auto format = static_cast<at::MemoryFormat>(given.integer.hint());
  if (!given.is_given() || format == at::MemoryFormat::Preserve) return std::nullopt;
  return format != at::MemoryFormat::Contiguous;
}

DType common_dtype(const Graph& graph, const Node& node) {
  at::native::ResultTypeState state;
  for_each_value(node.args, [&](ValueId id) {
    state = at::native::update_result_type_state(*graph.values[id].example, state);
  });
  return dtype_of(at::native::result_type(state));
}

DType dtype_in(const Argument& scalar_type) {
  return dtype_of(static_cast<at::ScalarType>(scalar_type.integer.hint()));
}

int64_t size_in_bytes(DType dtype) {
  return static_cast<int64_t>(c10::elementSize(scalar_type(dtype)));
}

Argument argument_of(const c10::IValue& boxed,
                     c10::function_ref<ValueId(const at::Tensor&)> id_of) {
  if (boxed.isTensor()) {
    const at::Tensor& tensor = boxed.toTensor();
    if (!tensor.defined()) return {};
    if (!tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
      return Argument::of_value(id_of(tensor));
    }
    const c10::impl::ForceDispatchKeyGuard untraced({}, {});
    return argument_of(tensor.item(), id_of);
  }
  if (boxed.isNone()) return {};
  if (boxed.isInt()) return Argument::of_integer(boxed.toInt());
  if (boxed.isSymInt()) return Argument::of_integer(sym_of(boxed.toSymInt()));
  if (boxed.isDouble() || boxed.isSymFloat()) {
    return Argument::of_real(sym_of(boxed.toSymFloat()));
  }
  if (boxed.isBool()) return {.kind = Argument::Kind::boolean, .integer = boxed.toBool() ? 1 : 0};
  if (boxed.isString()) return {.kind = Argument::Kind::string, .text = boxed.toStringRef()};
  if (boxed.isList()) {
    Argument list{.kind = Argument::Kind::list};
    for (const c10::IValue& item : boxed.toListRef()) {
      list.items.push_back(argument_of(item, id_of));
    }
    return list;
  }
  return {.kind = Argument::Kind::other,
          .text = boxed.tagKind(),
          .other = std::make_shared<c10::IValue>(boxed)};
}

Stack call_aten(const Node& node, c10::function_ref<at::Tensor(ValueId)> tensor_of,
                const Bound* bound) {
  const c10::OperatorHandle& handle = *node.aten()->handle;
  Stack stack;
  stack.reserve(node.args.size());
  for (const c10::Argument& parameter : handle.schema().arguments()) {
    stack.push_back(boxed(node.args[stack.size()], parameter.type(), tensor_of, bound));
  }
  // As in eager, whatever the tracer or autograd has switched on or off around us.
  const c10::impl::ForceDispatchKeyGuard plain(c10::default_included_set,
                                               c10::default_excluded_set);
  handle.callBoxed(stack);
  return stack;
}

void for_each_result(Stack& results, c10::function_ref<void(at::Tensor&)> action) {
  for (c10::IValue& result : results) {
    if (result.isTensorList()) {
      std::vector<at::Tensor> items = result.toTensorVector();
      std::ranges::for_each(items, action);
      result = items;
    } else if (result.isTensor()) {
      action(result.toTensor());
    } else {
      at::Tensor undefined;
      action(undefined);
    }
  }
}

std::vector<double> numbers_among(const Stack& results) {
  std::vector<double> numbers;
  for (const c10::IValue& result : results) {
    if (result.isScalar()) numbers.push_back(result.toScalar().toDouble());
  }
  return numbers;
}

Stack emit_and_return(Graph& graph, Nodes& nodes, const AtenOp& op, Arguments args) {
  Node node{&op, std::move(args)};
  Stack results = call_aten(node, [&](ValueId id) { return *graph.values[id].example; });
  node.numbers = numbers_among(results);

  std::vector<ValueId> earlier;
  for_each_value(node.args, [&](ValueId id) { earlier.push_back(id); });
  const auto base_of = [&](const at::Tensor& tensor) {
    const auto found = std::ranges::find_if(
        earlier, [&](ValueId id) { return tensor.is_alias_of(*graph.values[id].example); });
    return found == earlier.end() ? kNoValue : *found;
  };
  Tensors tensors;
  std::vector<std::optional<Observed>> observed;
  for_each_result(results, [&](at::Tensor& tensor) {
    observed.emplace_back();
    tensors.push_back(tensor);
    if (!tensor.defined() || op.writes_to_self) return;
    if (tensor.is_complex() || tensor.layout() != at::kStrided ||
        tensor.dim() > kernels::kMaxRank - 2) {
      throw PipelineError("Unsupported", op.name + " gives a tensor that the kernels cannot hold");
    }
    observed.back() = {dtype_of(tensor), geometry_of(tensor)};
  });
  std::vector<std::optional<Value>> values = predict(graph, node, observed);
  for (size_t i = 0; i < values.size(); ++i) {
    std::optional<Value>& value = values[i];
    node.results.push_back(value ? graph.add_value(std::move(value->meta), base_of(tensors[i]))
                                 : kNoValue);
    if (!value) continue;
    Value& added = graph.values.back();
    added.example = std::make_shared<at::Tensor>(tensors[i]);
    added.has_size_rule = value->has_size_rule;
    added.law = value->law;
    earlier.push_back(node.results.back());
  }
  nodes.push_back(std::move(node));
  return results;
}

const Node& emit(Graph& graph, Nodes& nodes, const AtenOp& op, Arguments args) {
  emit_and_return(graph, nodes, op, std::move(args));
  return nodes.back();
}

}  // namespace stridefuzz::tracer
