#include <unordered_map>

#include "program/program.h"
#include "tracer/shape_rules.h"

// Only for operators that lay out their results by their operands' layouts alone. A convolution
// picks its kernel by size as well, and roll's layout depends on its shift modulo a size.
namespace stridefuzz::tracer {
namespace {

using Sizes = std::vector<Syms>;

struct Call {
  const Graph& graph;
  const Node& node;

  const Meta& operator[](std::string_view name) const { return graph.meta(node.arg(name)); }
  const Meta& first() const { return graph.meta(node.args[0]); }
  Syms integers(std::string_view name) const { return node.arg(name).integers(); }
};

using SizeRule = Sizes (*)(const Call&);

Sizes broadcast_all(const Call& call) {
  Syms sizes;
  for_each_value(call.node.args,
                 [&](ValueId id) { sizes = broadcast(sizes, call.graph.meta(id).sizes); });
  return {sizes, sizes};
}

Sizes like_first(const Call& call) { return {call.first().sizes}; }

Sizes reduction(const Call& call) {
  const uint32_t reduced = reduced_dims(call.first(), call.node.arg("dim"));
  Syms sizes;
  for (int64_t dim = 0; dim < call.first().rank(); ++dim) {
    if ((reduced >> dim & 1) == 0) {
      sizes.push_back(call.first().sizes[dim]);
    } else if (call.node.arg("keepdim").integer != 0) {
      sizes.emplace_back(1);
    }
  }
  return {sizes, sizes};
}

Sizes product_of(const Meta& left, const Sym& columns) {
  Syms sizes = left.sizes;
  sizes.back() = columns;
  return {sizes};
}

Sizes concatenation(const Call& call) {
  const Arguments& tensors = call.node.args[0].items;
  Meta total = call.graph.meta(tensors[0]);
  const int64_t dim = total.axis(call.node.arg("dim").integer.specialise());
  for (size_t i = 1; i < tensors.size(); ++i) {
    total.sizes[dim] = total.sizes[dim] + call.graph.meta(tensors[i]).sizes[dim];
  }
  return {total.sizes};
}

Sizes layer_norm(const Call& call) {
  Syms statistics = call.first().sizes;
  std::fill_n(statistics.rbegin(), call.integers("normalized_shape").size(), 1);
  return {call.first().sizes, statistics, statistics};
}

Sizes with_channels(const Call& call) {
  const Syms channels{call["input"].sizes[1]};
  return {call["input"].sizes, channels, channels};
}

std::unordered_map<std::string, SizeRule> make_rules() {
  std::unordered_map<std::string, SizeRule> rules;
  const auto add = [&](std::initializer_list<const char*> names, SizeRule rule) {
    for (const char* name : names) rules[name] = rule;
  };
  add({"_to_copy", "copy", "fill", "zero", "empty_like", "zeros_like", "ones_like", "full_like",
       "_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data", "cumsum",
       "cumprod", "flip", "tril", "triu"},
      like_first);
  add({"elu_backward", "hardtanh_backward", "hardswish", "hardswish_backward",
       "hardsigmoid_backward", "leaky_relu_backward", "softplus_backward", "mish_backward",
       "softshrink_backward", "floor_divide", "rsub", "_prelu_kernel", "_prelu_kernel_backward"},
      broadcast_all);
  add({"sum", "mean", "prod", "amax", "amin", "argmax", "any", "var", "std", "var_mean",
       "logsumexp", "linalg_vector_norm", "max"},
      reduction);
  add({"empty", "empty_strided", "zeros", "ones", "full", "new_empty", "new_empty_strided",
       "new_zeros", "scalar_tensor"},
      [](const Call& c) { return Sizes{c.integers("size")}; });
  add({"slice_backward", "select_backward"},
      [](const Call& c) { return Sizes{c.integers("input_sizes")}; });
  add({"mm", "bmm"}, [](const Call& c) { return product_of(c.first(), c["mat2"].sizes.back()); });
  add({"addmm"}, [](const Call& c) { return product_of(c["mat1"], c["mat2"].sizes.back()); });
  add({"baddbmm"}, [](const Call& c) { return product_of(c["batch1"], c["batch2"].sizes.back()); });
  add({"mv"}, [](const Call& c) { return Sizes{{c.first().sizes[0]}}; });
  add({"linear"}, [](const Call& c) { return product_of(c.first(), c["weight"].sizes[0]); });
  add({"linear_backward"}, [](const Call& c) {
    return Sizes{c.first().sizes, c["weight"].sizes, {c["weight"].sizes[0]}};
  });
  add({"cat"}, concatenation);
  add({"native_layer_norm"}, layer_norm);
  add({"native_layer_norm_backward"}, [](const Call& c) {
    return Sizes{c["input"].sizes, c.integers("normalized_shape"), c.integers("normalized_shape")};
  });
  add({"native_batch_norm", "native_batch_norm_backward", "native_group_norm_backward"},
      with_channels);
  add({"native_group_norm"}, [](const Call& c) {
    const Syms statistics{c.first().sizes[0], c.node.arg("group").integer};
    return Sizes{c.first().sizes, statistics, statistics};
  });
  return rules;
}

}  // namespace

uint32_t reduced_dims(const Meta& operand, const Argument& dim) {
  uint32_t bits = 0;
  for (const Sym& named : dim.integers()) bits |= 1U << operand.axis(named.specialise());
  return bits != 0 ? bits : (1U << operand.rank()) - 1;
}

std::optional<std::vector<Syms>> infer_sizes(const Graph& graph, const Node& node) {
  static const auto kRules = make_rules();
  const Call call{graph, node};
  if (node.aten()->is_pointwise) return broadcast_all(call);
  const auto rule = kRules.find(short_name(node.aten()->name));
  if (rule == kRules.end() || !node.aten()->name.starts_with("aten.")) return std::nullopt;
  return rule->second(call);
}

}  // namespace stridefuzz::tracer
