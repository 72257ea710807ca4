#include <algorithm>
#include <unordered_map>

#include "tracer/shape_rules.h"

namespace stridefuzz::tracer {
namespace {

// Changes the operand's metadata into the view's. False if it cannot.
using ViewRule = bool (*)(Meta& meta, const Node& node);

int64_t axis_of(const Meta& meta, const Node& node, std::string_view name = "dim") {
  return meta.axis(node.arg(name).integer.specialise());
}

void erase_dim(Meta& meta, int64_t dim) {
  meta.sizes.erase(meta.sizes.begin() + dim);
  meta.strides.erase(meta.strides.begin() + dim);
}

bool swap_dims(Meta& meta, int64_t first, int64_t second) {
  if (meta.rank() < 2) return true;
  std::swap(meta.sizes[first], meta.sizes[second]);
  std::swap(meta.strides[first], meta.strides[second]);
  return true;
}

bool permute(Meta& meta, const Node& node) {
  const Meta base = meta;
  const Syms dims = node.arg("dims").integers();
  for (size_t i = 0; i < dims.size(); ++i) {
    meta.sizes[i] = base.sizes[base.axis(dims[i].specialise())];
    meta.strides[i] = base.strides[base.axis(dims[i].specialise())];
  }
  return true;
}

bool view(Meta& meta, const Node& node) {
  Syms sizes = node.arg("size").integers();
  if (const auto inferred = std::ranges::find(sizes, Sym(-1)); inferred != sizes.end()) {
    *inferred = 1;
    *inferred = numel(meta.sizes) / numel(sizes);
  }
  const std::optional<Syms> strides = view_strides(meta, sizes);
  if (strides) meta = {meta.dtype, sizes, *strides, meta.offset};
  return strides.has_value();
}

bool restride(Meta& meta, const Node& node) {
  meta.sizes = node.arg("size").integers();
  meta.strides = node.arg("stride").integers();
  if (node.arg("storage_offset").is_given()) meta.offset = node.arg("storage_offset").integer;
  return true;
}

bool expand(Meta& meta, const Node& node) {
  const Syms sizes = node.arg("size").integers();
  const bool is_scalar = meta.sizes.empty();
  for (size_t added = sizes.size() - meta.sizes.size(); added-- > 0;) {
    const bool is_one = !is_scalar && sizes[added] == 1;
    meta.strides.insert(meta.strides.begin(), is_one ? meta.sizes[0] * meta.strides[0] : 0);
    meta.sizes.insert(meta.sizes.begin(), sizes[added]);
  }
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == -1 || meta.sizes[dim] != 1 || sizes[dim] == 1) continue;
    meta.sizes[dim] = sizes[dim];
    meta.strides[dim] = 0;
  }
  return true;
}

Sym position_in(const Sym& size, const Argument& given, const Sym& otherwise) {
  constexpr int64_t kBeyondAnySize = int64_t{1} << 48;
  if (!given.is_given()) return otherwise;
  if (given.integer.hint() > kBeyondAnySize) return size;
  const Sym position = given.integer < 0 ? given.integer + size : given.integer;
  return position < 0 ? 0 : position > size ? size : position;
}

bool slice(Meta& meta, const Node& node) {
  const int64_t dim = axis_of(meta, node);
  const Sym start = position_in(meta.sizes[dim], node.arg("start"), 0);
  const Sym end = position_in(meta.sizes[dim], node.arg("end"), meta.sizes[dim]);
  const Sym step = node.arg("step").integer;
  meta.offset = meta.offset + start * meta.strides[dim];
  meta.sizes[dim] = end < start ? 0 : (end - start + step - 1) / step;
  meta.strides[dim] = meta.strides[dim] * step;
  return true;
}

bool select(Meta& meta, const Node& node) {
  const int64_t dim = axis_of(meta, node);
  const Sym index = node.arg("index").integer;
  meta.offset = meta.offset + (index < 0 ? index + meta.sizes[dim] : index) * meta.strides[dim];
  erase_dim(meta, dim);
  return true;
}

bool squeeze(Meta& meta, const Node& node) {
  const Argument& dims = node.arg("dim");
  if (dims.kind == Argument::Kind::list && dims.items.empty()) return true;
  const uint32_t named = reduced_dims(meta, dims);
  for (int64_t dim = meta.rank(); dim-- > 0;) {
    if ((named >> dim & 1) != 0 && meta.sizes[dim] == 1) erase_dim(meta, dim);
  }
  return true;
}

bool unsqueeze(Meta& meta, const Node& node) {
  const int64_t given = node.arg("dim").integer.specialise();
  const int64_t dim = given < 0 ? given + meta.rank() + 1 : given;
  const Sym stride = dim == meta.rank() ? 1 : meta.sizes[dim] * meta.strides[dim];
  meta.sizes.insert(meta.sizes.begin() + dim, 1);
  meta.strides.insert(meta.strides.begin() + dim, stride);
  return true;
}

bool unchanged(Meta& /*meta*/, const Node& /*node*/) { return true; }

}  // namespace

std::optional<Meta> infer_view(const Graph& graph, const Node& node) {
  static const std::unordered_map<std::string_view, ViewRule> kRules{
      {"aten.alias.default", unchanged},
      {"aten.detach.default", unchanged},
      {"aten.permute.default", permute},
      {"aten.t.default", [](Meta& meta, const Node&) { return swap_dims(meta, 0, 1); }},
      {"aten.transpose.int",
       [](Meta& meta, const Node& call) {
         return swap_dims(meta, axis_of(meta, call, "dim0"), axis_of(meta, call, "dim1"));
       }},
      {"aten.view.default", view},
      {"aten._unsafe_view.default", view},
      {"aten._reshape_alias.default", restride},
      {"aten.as_strided.default", restride},
      {"aten.expand.default", expand},
      {"aten.slice.Tensor", slice},
      {"aten.select.int", select},
      {"aten.squeeze.default", squeeze},
      {"aten.squeeze.dim", squeeze},
      {"aten.squeeze.dims", squeeze},
      {"aten.unsqueeze.default", unsqueeze},
  };
  const auto rule = kRules.find(node.aten()->name);
  if (rule == kRules.end()) return std::nullopt;
  Meta meta = graph.meta(node.args[0]);
  return rule->second(meta, node) ? std::optional(meta) : std::nullopt;
}

}  // namespace stridefuzz::tracer
