#include <algorithm>

#include "laws/table.h"
#include "tracer/aten.h"
#include "tracer/shapes/shape_rules.h"

namespace stridefuzz::tracer {
namespace {

using Operands = boost::container::small_vector<const Meta*, 4>;

// What is taken from ATen is guarded, so a guess at its formula is sound, and may save a trace.
Sym guessed_size(const Operands& operands, const Ints& sizes, size_t dim) {
  for (const Meta* x : operands) {
    if (x->sizes.size() == sizes.size() && x->sizes[dim].hint() == sizes[dim]) return x->sizes[dim];
  }
  for (const Meta* x : operands) {
    const auto found = std::ranges::find(x->sizes, sizes[dim], &Sym::hint);
    if (found != x->sizes.end()) return *found;
  }
  return sizes[dim];
}

Sym guessed_stride(const Operands& operands, const Meta& result, size_t dim, int64_t stride) {
  if (result.strides[dim].hint() == stride) return result.strides[dim];
  for (const Meta* x : operands) {
    if (x->rank() == result.rank() && x->strides[dim].hint() == stride) return x->strides[dim];
  }
  for (size_t other = 0; other < result.sizes.size(); ++other) {
    const Sym& step = result.strides[other];
    if (step.hint() == stride) return step;
    if (step.hint() * result.sizes[other].hint() == stride) return step * result.sizes[other];
  }
  return stride;
}

const laws::Law* law_of(const Graph& graph, const Node& node, size_t result, size_t rank) {
  const laws::Entry* entry = node.aten()->laws;
  return entry == nullptr ? nullptr
                          : (graph.is_on_cuda ? entry->cuda : entry->cpu).of(result, rank);
}

// What a kernel returns for a gradient that nobody asked for is its own affair.
bool is_wanted(const Node& node, size_t result) {
  const Arguments& mask = node.arg("output_mask").items;
  return result >= mask.size() || mask[result].integer != 0;
}

// A memory format that is asked for goes before the operator's own law.
std::optional<Syms> strides_by(const laws::Law& law, const Graph& graph, const Node& node,
                               const Meta& result) {
  if (const std::optional<bool> is_channels_last = asks_for_channels_last(node)) {
    return laws::dense_strides(span_of(result.sizes),
                               laws::format_order(result.sizes.size(), *is_channels_last));
  }
  if (law.kind == laws::Law::Kind::as_given) return node.arg("stride").integers();
  if (law.kind == laws::Law::Kind::contiguous)
    return contiguous(result.dtype, result.sizes).strides;
  const std::vector<Meta> metas = operands_for_laws(graph, node, result.dtype);
  laws::Few<laws::Strided<Sym>> operands;
  for (const Meta& meta : metas) operands.push_back(meta.strided());
  return laws::strides_under<Sym>(law, {operands.data(), operands.size()}, span_of(result.sizes));
}

}  // namespace

std::vector<Meta> operands_for_laws(const Graph& graph, const Node& node, DType result) {
  std::vector<Meta> operands;
  for_each_value(node.args, [&](ValueId id) { operands.push_back(graph.meta(id)); });
  if (graph.is_on_cuda || !node.aten()->is_pointwise || operands.size() < 2) return operands;
  // On the CPU, TensorIterator first casts what has another dtype, and a cast has no stride of 0.
  const DType common = result == DType::boolean ? common_dtype(graph, node) : result;
  for (size_t index = node.arg("condition").is_given() ? 1 : 0; index < operands.size(); ++index) {
    Meta& x = operands[index];
    if (x.dtype == common) continue;
    const laws::Strided<Sym> own = x.strided();
    x.strides = *laws::strides_under<Sym>(laws::kLikeFirst, {&own, 1}, own.sizes);
  }
  return operands;
}

std::vector<std::optional<Value>> predict(const Graph& graph, const Node& node,
                                          std::span<const std::optional<Observed>> results) {
  std::vector<std::optional<Value>> values(results.size());
  if (std::ranges::none_of(results, &std::optional<Observed>::has_value)) return values;
  const ShapeEnv::Oblivious since_records_are_checked(*graph.shapes);
  Operands operands;
  for_each_value(node.args, [&](ValueId id) { operands.push_back(&graph.meta(id)); });
  // Kernels leave early for an empty operand, each in its own way.
  const bool has_rules = std::ranges::none_of(operands, [](const Meta* x) { return is_empty(*x); });
  const std::vector<Meta> views = has_rules ? infer_views(graph, node) : std::vector<Meta>();
  const Sizes sizes = has_rules && views.empty() ? infer_sizes(graph, node) : Sizes();
  const size_t first_rank = results[0] ? results[0]->geometry.sizes.size() : 0;

  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    const Geometry& observed = results[i]->geometry;
    Value& value = values[i].emplace(Value{.meta = {results[i]->dtype}});
    Meta& meta = value.meta;
    value.has_size_rule = i < views.size() || (i < sizes.size() && is_wanted(node, i));
    if (i < views.size()) {
      meta = {meta.dtype, views[i].sizes, views[i].strides, views[i].offset};
      value.law = kViewLaw;
    } else {
      if (value.has_size_rule) meta.sizes = sizes[i];
      for (size_t dim = 0; !value.has_size_rule && dim < observed.sizes.size(); ++dim)
        meta.sizes.push_back(guessed_size(operands, observed.sizes, dim));
      const laws::Law* law =
          has_rules && is_wanted(node, i) ? law_of(graph, node, i, first_rank) : nullptr;
      if (const auto strides =
              law != nullptr ? strides_by(*law, graph, node, meta) : std::nullopt) {
        meta.strides = *strides;
        value.law = law->name;
      }
      // Such a result has a copy of its operand's whole storage.
      const bool keeps_offset = !operands.empty() && operands[0]->offset.hint() == observed.offset;
      meta.offset = keeps_offset && observed.offset != 0 ? operands[0]->offset : observed.offset;
    }
    if (is_as_recorded(observed, meta.hint(), value, node.aten()->name)) continue;

    if (value.law.empty())
      meta.strides = dense_in_order_of(meta.dtype, meta.sizes, observed.strides).strides;
    for (size_t dim = 0; dim < observed.strides.size(); ++dim) {
      // A law has yielded only because the dimension is too short for its stride to matter.
      if (!value.law.empty() && meta.strides[dim].hint() != observed.strides[dim] &&
          !is_empty(meta))
        meta.sizes[dim].specialise();
      meta.strides[dim] = guessed_stride(operands, meta, dim, observed.strides[dim]);
    }
    if (meta.offset.hint() != observed.offset) meta.offset = observed.offset;
  }
  return values;
}

}  // namespace stridefuzz::tracer
