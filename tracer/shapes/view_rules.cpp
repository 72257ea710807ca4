#include <algorithm>
#include <unordered_map>

#include "program/program.h"
#include "tracer/aten.h"
#include "tracer/shapes/shape_rules.h"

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
  if (!node.arg("size").is_given()) return false;  // It is a view in another dtype.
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
  return smaller(larger(position, 0), size);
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

bool diagonal(Meta& meta, const Node& node) {
  const int64_t rows = axis_of(meta, node, "dim1");
  const int64_t columns = axis_of(meta, node, "dim2");
  const Sym above = std::max<Sym>(node.arg("offset").integer, 0);
  const Sym below = above - node.arg("offset").integer;
  const Sym size = std::max<Sym>(smaller(meta.sizes[rows] - below, meta.sizes[columns] - above), 0);
  if (size != 0)
    meta.offset = meta.offset + below * meta.strides[rows] + above * meta.strides[columns];
  meta.sizes.push_back(size);
  meta.strides.push_back(meta.strides[rows] + meta.strides[columns]);
  erase_dim(meta, std::max(rows, columns));
  erase_dim(meta, std::min(rows, columns));
  return true;
}

bool unfold(Meta& meta, const Node& node) {
  if (meta.rank() == 0) return false;
  const int64_t dim = meta.axis(node.args[1].integer.specialise());
  const Sym window = node.arg("size").integer;
  const Sym step = node.arg("step").integer;
  const Sym stride = meta.strides[dim];
  meta.sizes[dim] = (meta.sizes[dim] - window) / step + 1;
  meta.strides[dim] = stride * step;
  meta.sizes.push_back(window);
  meta.strides.push_back(stride);
  return true;
}

// The last dimension takes up the change in the size of an element.
std::vector<Meta> reinterpreted(Meta meta, DType dtype) {
  const Sym from = size_in_bytes(meta.dtype);
  const Sym to = size_in_bytes(dtype);
  if (from == to) return {meta};
  meta.sizes.back() = meta.sizes.back() * from / to;
  for (Sym& stride : meta.strides) stride = stride * from / to;
  meta.strides.back() = 1;
  meta.offset = meta.offset * from / to;
  return {meta};
}

std::vector<Meta> parts(const Meta& whole, const Node& node) {
  const int64_t dim = axis_of(whole, node);
  std::vector<Meta> all;
  Meta part = whole;
  for (const Sym& size : node.arg("split_sizes").integers()) {
    part.sizes[dim] = size;
    all.push_back(part);
    part.offset = part.offset + size * whole.strides[dim];
  }
  return all;
}

bool unchanged(Meta& /*meta*/, const Node& /*node*/) { return true; }

}  // namespace

std::optional<Meta> view_named(std::string_view name, const Node& node, Meta meta) {
  static const std::unordered_map<std::string_view, ViewRule> kRules{
      {"alias", unchanged},
      {"detach", unchanged},
      {"permute", permute},
      {"t", [](Meta& own, const Node&) { return swap_dims(own, 0, 1); }},
      {"transpose",
       [](Meta& own, const Node& call) {
         return swap_dims(own, axis_of(own, call, "dim0"), axis_of(own, call, "dim1"));
       }},
      {"view", view},
      {"_unsafe_view", view},
      {"_reshape_alias", restride},
      {"as_strided", restride},
      {"expand", expand},
      {"slice", slice},
      {"select", select},
      {"squeeze", squeeze},
      {"unsqueeze", unsqueeze},
      {"diagonal", diagonal},
      {"unfold", unfold},
  };
  const auto rule = kRules.find(name);
  return rule != kRules.end() && rule->second(meta, node) ? std::optional(meta) : std::nullopt;
}

std::vector<Meta> infer_views(const Graph& graph, const Node& node) {
  if (node.args.empty() || node.args[0].kind != Argument::Kind::value) return {};
  const Meta& base = graph.meta(node.args[0]);
  const std::string& op = node.aten()->name;
  if (op == "aten.split_with_sizes.default") return parts(base, node);
  if (op == "aten.view.dtype") return reinterpreted(base, dtype_in(node.arg("dtype")));
  const std::optional<Meta> view = view_named(short_name(op), node, base);
  return view ? std::vector{*view} : std::vector<Meta>();
}

std::optional<Meta> view_behind(const Node& node, const Meta& base) {
  const std::string name = short_name(node.aten()->name);
  return view_named(std::string_view(name).substr(0, name.rfind('_')), node, base);
}

}  // namespace stridefuzz::tracer
