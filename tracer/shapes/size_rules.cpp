#include "program/program.h"
#include "tracer/shapes/shape_rules.h"

namespace stridefuzz::tracer {
namespace {

Sizes broadcast_all(const CallShapes& c) {
  Syms sizes;
  for_each_value(c.node.args,
                 [&](ValueId id) { sizes = broadcast(sizes, c.graph.meta(id).sizes); });
  return {sizes, sizes};
}

Sizes reduction(const CallShapes& c) {
  const uint32_t reduced = reduced_dims(c.at(0), c.node.arg("dim"));
  Syms sizes;
  for (int64_t dim = 0; dim < c.at(0).rank(); ++dim) {
    if ((reduced >> dim & 1) == 0) {
      sizes.push_back(c.at(0).sizes[dim]);
    } else if (c.flag("keepdim")) {
      sizes.emplace_back(1);
    }
  }
  return {sizes, sizes};
}

// For these, an empty list of dimensions means none.
Sizes logical_reduction(const CallShapes& c) {
  const Argument& dims = c.node.arg("dim");
  const bool names_none = dims.kind == Argument::Kind::list && dims.items.empty();
  return names_none ? Sizes{c.at(0).sizes} : reduction(c);
}

// The first operand's sizes, with another along `dim`.
Syms resized(const CallShapes& c, const Sym& size) {
  Syms sizes = c.at(0).sizes;
  if (!sizes.empty()) sizes[c.axis()] = size;
  return sizes;
}

Sizes with_last(const Meta& left, const Sym& columns) {
  Syms sizes = left.sizes;
  sizes.back() = columns;
  return {sizes};
}

Sizes concatenation(const CallShapes& c) {
  const Arguments& tensors = c.node.args[0].items;
  Meta total = c.graph.meta(tensors[0]);
  const int64_t dim = total.axis(c.integer("dim").specialise());
  for (size_t i = 1; i < tensors.size(); ++i) {
    total.sizes[dim] = total.sizes[dim] + c.graph.meta(tensors[i]).sizes[dim];
  }
  return {total.sizes};
}

Sizes stacked(const CallShapes& c) {
  const Arguments& tensors = c.node.args[0].items;
  Syms sizes = c.graph.meta(tensors[0]).sizes;
  const int64_t dim = c.integer("dim").specialise();
  sizes.insert(dim < 0 ? sizes.end() + dim + 1 : sizes.begin() + dim, std::ssize(tensors));
  return {sizes};
}

Sizes repeated(const CallShapes& c) {
  Syms sizes = c.integers("repeats");
  const Syms& own = c.at(0).sizes;
  std::transform(own.rbegin(), own.rend(), sizes.rbegin(), sizes.rbegin(), std::multiplies());
  return {sizes};
}

// The indices' common sizes stand where they did if they are neighbours, and otherwise first.
Sizes indexed(const CallShapes& c) {
  const Arguments& indices = c.node.arg("indices").items;
  Syms common;
  Syms others;
  std::optional<size_t> place;
  for (size_t dim = 0; dim < c.at(0).sizes.size(); ++dim) {
    if (dim >= indices.size() || !indices[dim].is_given()) {
      others.push_back(c.at(0).sizes[dim]);
      continue;
    }
    const Meta& index = c.graph.meta(indices[dim]);
    if (index.dtype == DType::boolean || index.dtype == DType::uint8) return {};
    common = broadcast(common, index.sizes);
    place = place.value_or(others.size()) == others.size() ? others.size() : 0;
  }
  others.insert(others.begin() + static_cast<ptrdiff_t>(place.value_or(0)), common.begin(),
                common.end());
  return {others};
}

Sizes embedded_diagonal(const CallShapes& c) {
  Syms sizes = c.at(0).sizes;
  const Sym side = sizes.back() + std::max(c.integer("offset"), c.integer("offset") * -1);
  sizes.pop_back();
  const auto axis = [&](std::string_view name) {
    const int64_t dim = c.integer(name).specialise();
    return dim < 0 ? dim + c.at(0).rank() + 1 : dim;
  };
  sizes.insert(sizes.begin() + std::min(axis("dim1"), axis("dim2")), side);
  sizes.insert(sizes.begin() + std::max(axis("dim1"), axis("dim2")), side);
  return {sizes};
}

Sizes range(const CallShapes& c) {
  for (const char* name : {"start", "end", "step"}) {
    if (c.node.arg(name).kind == Argument::Kind::real) return {};
  }
  const Sym step = c.node.arg("step").is_given() ? c.integer("step") : 1;
  return {{(c.integer("start") - c.integer("end")) / step * -1}};
}

// Of a matrix, by way of its shorter side. LU has a permutation before them.
Sizes factors(const CallShapes& c) {
  const Argument& mode = c.node.arg("mode");
  if (mode.is_given() ? mode.text != "reduced" : !c.flag("pivot")) return {};
  const Syms& sizes = c.at(0).sizes;
  const auto matrix = [&](const Sym& rows, const Sym& columns) {
    Syms all(sizes.begin(), sizes.end() - 2);
    all.insert(all.end(), {rows, columns});
    return all;
  };
  const Sym& rows = sizes[sizes.size() - 2];
  const Sym side = smaller(rows, sizes.back());
  Sizes all{matrix(rows, side), matrix(side, sizes.back())};
  if (!mode.is_given()) all.insert(all.begin(), matrix(rows, rows));
  return all;
}

Sizes layer_norm(const CallShapes& c) {
  Syms statistics = c.at(0).sizes;
  std::fill_n(statistics.rbegin(), c.integers("normalized_shape").size(), 1);
  return {c.at(0).sizes, statistics, statistics};
}

Sizes with_channels(const CallShapes& c) {
  const Syms channels{c["input"].sizes[1]};
  return {c["input"].sizes, channels, channels};
}

void add_rules_of_sizes_kept(SizeRules& rules) {
  // clang-format off
  rules.add({"_to_copy", "copy", "fill", "zero", "empty_like", "zeros_like", "ones_like", "full_like",
             "rand_like", "randn_like", "_softmax", "_safe_softmax", "_log_softmax",
             "_softmax_backward_data", "_log_softmax_backward_data", "cumsum", "cumprod", "logcumsumexp",
             "flip", "roll", "tril", "triu", "renorm", "log_sigmoid_forward", "index_put", "index_add",
             "index_copy", "index_fill", "index_reduce", "scatter", "scatter_add", "scatter_reduce", "put",
             "select_scatter", "slice_scatter", "diagonal_scatter", "as_strided_scatter",
             "channel_shuffle"},
            [](const CallShapes& c) { return Sizes{c.at(0).sizes}; });
  rules.add({"sort", "cummax", "cummin", "native_dropout"},
            [](const CallShapes& c) { return Sizes(2, c.at(0).sizes); });
  rules.add({"elu_backward", "hardtanh_backward", "hardswish", "hardswish_backward", "hardsigmoid_backward",
             "leaky_relu_backward", "softplus_backward", "mish_backward", "softshrink_backward",
             "hardshrink_backward", "floor_divide", "rsub", "_prelu_kernel", "_prelu_kernel_backward",
             "native_dropout_backward", "linalg_cross"},
            broadcast_all);
  rules.add({"log_sigmoid_backward", "glu_backward", "nll_loss_backward", "nll_loss2d_backward"},
            [](const CallShapes& c) { return Sizes{c["self"].sizes}; });
  // clang-format on
}

void add_rules_of_reductions(SizeRules& rules) {
  rules.add(
      {"sum",    "nansum", "mean",   "prod",     "amax",     "amin",      "aminmax",
       "argmax", "argmin", "var",    "std",      "var_mean", "logsumexp", "linalg_vector_norm",
       "max",    "min",    "median", "kthvalue", "trace",    "dot"},
      reduction);
  rules.add({"any", "all"}, logical_reduction);
  rules.add({"topk"}, [](const CallShapes& c) { return Sizes(2, resized(c, c.integer("k"))); });
  rules.add({"mse_loss", "smooth_l1_loss", "huber_loss"},
            [](const CallShapes& c) { return c.flag("reduction") ? Sizes{{}} : broadcast_all(c); });
  rules.add({"nll_loss_forward", "nll_loss2d_forward"}, [](const CallShapes& c) {
    return Sizes{c.flag("reduction") || c.at(0).rank() == 1 ? Syms() : c["target"].sizes, {}};
  });
}

void add_rules_of_movement(SizeRules& rules) {
  rules.add({"empty", "empty_strided", "zeros", "ones", "full", "new_empty", "new_empty_strided",
             "new_zeros", "scalar_tensor"},
            [](const CallShapes& c) { return Sizes{c.integers("size")}; });
  rules.add({"arange"}, range);
  rules.add({"slice_backward", "select_backward", "diagonal_backward", "unfold_backward"},
            [](const CallShapes& c) { return Sizes{c.integers("input_sizes")}; });
  rules.add({"diagonal_copy", "expand_copy", "permute_copy", "select_copy", "slice_copy", "t_copy",
             "transpose_copy", "unfold_copy", "unsqueeze_copy", "view_copy"},
            [](const CallShapes& c) {
              const auto view = view_behind(c.node, contiguous(c.at(0).dtype, c.at(0).sizes));
              return view ? Sizes{view->sizes} : Sizes();
            });
  rules.add({"cat"}, concatenation);
  rules.add({"stack"}, stacked);
  rules.add({"repeat"}, repeated);
  rules.add({"diag_embed"}, embedded_diagonal);
  rules.add({"glu"},
            [](const CallShapes& c) { return Sizes{resized(c, c.at(0).sizes[c.axis()] / 2)}; });
  rules.add({"index", "_unsafe_index"}, indexed);
  rules.add({"gather", "take"}, [](const CallShapes& c) { return Sizes{c["index"].sizes}; });
  rules.add({"index_select"},
            [](const CallShapes& c) { return Sizes{resized(c, numel(c["index"].sizes))}; });
  rules.add({"embedding"}, [](const CallShapes& c) {
    Syms sizes = c["indices"].sizes;
    sizes.push_back(c["weight"].sizes[1]);
    return Sizes{sizes};
  });
  rules.add({"embedding_dense_backward"}, [](const CallShapes& c) {
    return Sizes{{c.integer("num_weights"), c.at(0).sizes.back()}};
  });
}

void add_rules_of_layers(SizeRules& rules) {
  using C = const CallShapes&;
  rules.add({"mm", "bmm"}, [](C c) { return with_last(c.at(0), c["mat2"].sizes.back()); });
  rules.add({"addmm"}, [](C c) { return with_last(c["mat1"], c["mat2"].sizes.back()); });
  rules.add({"baddbmm"}, [](C c) { return with_last(c["batch1"], c["batch2"].sizes.back()); });
  rules.add({"mv"}, [](C c) { return Sizes{{c.at(0).sizes[0]}}; });
  rules.add({"linear"}, [](C c) {
    return c["weight"].rank() == 2 ? with_last(c.at(0), c["weight"].sizes[0]) : Sizes();
  });
  rules.add({"linear_backward"}, [](C c) {
    return Sizes{c.at(0).sizes, c["weight"].sizes, {c["weight"].sizes[0]}};
  });
  rules.add({"_cdist_forward"}, [](C c) {
    const auto batch = [&](size_t at) {
      return Syms(c.at(at).sizes.begin(), c.at(at).sizes.end() - 2);
    };
    Syms sizes = broadcast(batch(0), batch(1));
    sizes.insert(sizes.end(),
                 {c.at(0).sizes[c.at(0).rank() - 2], c.at(1).sizes[c.at(1).rank() - 2]});
    return Sizes{sizes};
  });
  rules.add({"linalg_qr", "linalg_lu"}, factors);
  rules.add({"_pdist_forward"},
            [](C c) { return Sizes{{c.at(0).sizes[0] * (c.at(0).sizes[0] - 1) / 2}}; });
  rules.add({"native_layer_norm"}, layer_norm);
  rules.add({"native_layer_norm_backward"}, [](C c) {
    return Sizes{c["input"].sizes, c.integers("normalized_shape"), c.integers("normalized_shape")};
  });
  // Out of training, the sizes of its statistics depend on the device.
  rules.add({"native_batch_norm", "_native_batch_norm_legit"},
            [](C c) { return c.flag("training") ? with_channels(c) : Sizes{c.at(0).sizes}; });
  rules.add({"native_batch_norm_backward", "native_group_norm_backward"}, with_channels);
  rules.add({"native_group_norm"}, [](C c) {
    const Syms statistics{c.at(0).sizes[0], c.integer("group")};
    return Sizes{c.at(0).sizes, statistics, statistics};
  });
}

}  // namespace

void SizeRules::add(std::initializer_list<const char*> names, SizeRule rule) {
  for (const char* name : names) rules_[name] = rule;
}

Sizes SizeRules::apply(const CallShapes& call) const {
  const auto rule = rules_.find(short_name(call.node.aten()->name));
  return rule != rules_.end() ? rule->second(call) : Sizes();
}

uint32_t reduced_dims(const Meta& operand, const Argument& dim) {
  uint32_t bits = 0;
  for (const Sym& named : dim.integers()) bits |= 1U << operand.axis(named.specialise());
  return bits != 0 ? bits : (1U << operand.rank()) - 1;
}

Sizes infer_sizes(const Graph& graph, const Node& node) {
  static const SizeRules kRules = [] {
    SizeRules rules;
    add_rules_of_sizes_kept(rules);
    add_rules_of_reductions(rules);
    add_rules_of_movement(rules);
    add_rules_of_layers(rules);
    add_spatial_size_rules(rules);
    return rules;
  }();
  const CallShapes call{graph, node};
  return node.aten()->is_pointwise ? broadcast_all(call) : kRules.apply(call);
}

}  // namespace stridefuzz::tracer
