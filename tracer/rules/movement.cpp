#include "tracer/rules/rewriter.h"
#include "tracer/shapes/shape_rules.h"

// Operators that only move elements, by their places.
namespace stridefuzz::tracer {
namespace {

// What the regions of an assembled tensor are views of.
Meta whole_of(const Syms& sizes) { return contiguous({}, sizes); }

int64_t axis_of(const Term& x, const Sym& dim) { return x.meta().axis(dim.specialise()); }

// For `stack`, the result has a dimension that the pieces lack.
Terms join(Rewriter& r) {
  Meta region = whole_of(r.result_sizes());
  const int64_t dim = r.axis_in(region);
  std::vector<std::pair<Meta, Term>> pieces;
  for (const Argument& item : r.at(0).arg.items) {
    Term piece(&r, item);
    if (is_empty(piece.meta())) return {};
    if (piece.rank() < region.rank()) piece = unsqueeze(piece, dim - region.rank());
    region.sizes[dim] = piece.sizes()[dim];
    pieces.emplace_back(region, piece);
    region.offset = region.offset + region.sizes[dim] * region.strides[dim];
  }
  return {r.assemble(r.result_sizes(), pieces)};
}

// A negative amount crops.
Terms constant_pad(Rewriter& r) {
  const Meta whole = whole_of(r.result_sizes());
  Meta region = whole;
  Meta kept = r["self"].meta();
  const Syms pad = r["pad"].arg.integers();
  for (size_t i = 0; i < pad.size(); ++i) {
    const size_t dim = kept.sizes.size() - 1 - i / 2;
    Meta& cut = pad[i] < 0 ? kept : region;
    const Sym amount = std::max(pad[i], pad[i] * -1);
    cut.sizes[dim] = cut.sizes[dim] - amount;
    if (cut.sizes[dim] <= 0) return {};
    if (i % 2 == 0) cut.offset = cut.offset + amount * cut.strides[dim];
  }
  return {r.assemble(whole.sizes, {{whole, r["value"]}, {region, r.view(r["self"], kept)}})};
}

// `part` in the view that the call names, and `rest` around it.
Terms around_view(Rewriter& r, const Term& rest, const Term& part) {
  const Meta whole = whole_of(r.result_sizes());
  const std::optional<Meta> region = is_empty(whole) ? std::nullopt : view_behind(r.node(), whole);
  return region ? Terms{r.assemble(whole.sizes, {{whole, rest}, {*region, part}})} : Terms{};
}

Terms copy_of_view(Rewriter& r) {
  if (is_empty(r["self"].meta())) return {};
  const std::optional<Meta> view = view_behind(r.node(), r["self"].meta());
  return view ? Terms{r.view(r["self"], *view)} : Terms{};
}

Terms diag_embed(Rewriter& r) {
  const Meta whole = whole_of(r.result_sizes());
  const std::optional<Meta> diagonal =
      is_empty(whole) ? std::nullopt : view_named("diagonal", r.node(), whole);
  return diagonal ? Terms{r.assemble(whole.sizes, {{whole, 0}, {*diagonal, r["self"]}})} : Terms{};
}

// The windows may overlap, so their elements are added up.
Terms unfold_backward(Rewriter& r) {
  const Syms& sizes = r.result_sizes();
  if (sizes.empty()) return {};
  const int64_t dim = r.axis_in(whole_of(sizes));
  // Each window's own dimension moves from the end to just after the one that counts them.
  Meta windows = r.at(0).meta();
  std::rotate(windows.sizes.begin() + dim + 1, windows.sizes.end() - 1, windows.sizes.end());
  std::rotate(windows.strides.begin() + dim + 1, windows.strides.end() - 1, windows.strides.end());
  Syms merged = sizes;
  merged[dim] = windows.sizes[dim] * windows.sizes[dim + 1];
  const Term places = r.positions(merged[dim], std::ssize(sizes) - 1 - dim);
  const Term index = quotient(places, r["size"]) * r["step"] + fmod(places, r["size"]);
  return {r.scatter(sizes, 0, dim, expand(index, merged), reshape(r.view(r.at(0), windows), merged),
                    kernels::Reduction::sum)};
}

Terms flip(Rewriter& r) {
  Term x = r["self"];
  if (x.rank() == 0) return {x};
  for (const Sym& named : r["dims"].arg.integers()) {
    const int64_t dim = axis_of(x, named);
    x = take_along(x, dim, r.number(x.sizes()[dim] - 1) - positions_along(x, dim));
  }
  return {x};
}

// Without dimensions, it rolls all elements as one row.
Terms roll(Rewriter& r) {
  Term x = r["self"];
  Syms dims = r["dims"].arg.integers();
  if (dims.empty()) {
    x = reshape(x, {numel(x.sizes())});
    dims = {0};
  }
  const Syms shifts = r["shifts"].arg.integers();
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t dim = axis_of(x, dims[i]);
    const Term size = r.number(x.sizes()[dim]);
    x = take_along(x, dim,
                   fmod(fmod(positions_along(x, dim) - r.number(shifts[i]), size) + size, size));
  }
  return {x};
}

Terms repeat(Rewriter& r) {
  const Meta& own = r["self"].meta();
  const Syms repeats = r["repeats"].arg.integers();
  if (2 * repeats.size() > kernels::kMaxRank) return {};
  Meta tiled{.offset = own.offset};
  for (int64_t i = 0, dim = own.rank() - std::ssize(repeats); i < std::ssize(repeats); ++i, ++dim) {
    tiled.sizes.insert(tiled.sizes.end(), {repeats[i], dim < 0 ? 1 : own.sizes[dim]});
    tiled.strides.insert(tiled.strides.end(), {0, dim < 0 ? 0 : own.strides[dim]});
  }
  return {reshape(r.view(r["self"], tiled), r.result_sizes())};
}

// How far each element of a matrix lies above the diagonal that the call names.
Term height(Rewriter& r) {
  const Term x = r["self"];
  return positions_along(x, x.rank() - 1) - positions_along(x, x.rank() - 2) - r["diagonal"];
}

// Sees the operand as `sizes`, and reads it in another order of those dimensions.
Terms permuted(Rewriter& r, const Syms& sizes, std::initializer_list<size_t> order) {
  const Term x = reshape(r["self"], sizes);
  Meta meta;
  for (const size_t dim : order) {
    meta.sizes.push_back(sizes[dim]);
    meta.strides.push_back(x.meta().strides[dim]);
  }
  return {reshape(r.view(x, meta), r.result_sizes())};
}

// The planes of an image of these sizes, its height and its width.
std::array<Sym, 3> planes_of(const Syms& sizes) {
  return {numel({sizes.begin(), sizes.end() - 2}), sizes[sizes.size() - 2], sizes.back()};
}

void add_shuffles(RuleTable& table) {
  table.add({"pixel_shuffle"}, [](Rewriter& r) {
    const Sym factor = r["upscale_factor"].arg.integer;
    const auto [planes, rows, columns] = planes_of(r["self"].sizes());
    return permuted(r, {planes / (factor * factor), factor, factor, rows, columns},
                    {0, 3, 1, 4, 2});
  });
  table.add({"pixel_unshuffle"}, [](Rewriter& r) {
    const Sym factor = r["downscale_factor"].arg.integer;
    const auto [planes, rows, columns] = planes_of(r["self"].sizes());
    return permuted(r, {planes, rows / factor, factor, columns / factor, factor}, {0, 2, 4, 1, 3});
  });
  table.add({"channel_shuffle"}, [](Rewriter& r) {
    const Sym groups = r["groups"].arg.integer;
    const Syms& sizes = r["self"].sizes();
    return permuted(r,
                    {sizes[0], groups, sizes[1] / groups, numel({sizes.begin() + 2, sizes.end()})},
                    {0, 2, 1, 3});
  });
}

}  // namespace

void add_movement_rules(RuleTable& table) {
  table.add({"cat", "stack"}, join);
  table.add({"constant_pad_nd"}, constant_pad);
  table.add({"slice_backward", "select_backward", "diagonal_backward"},
            [](Rewriter& r) { return around_view(r, 0, r["grad_output"]); });
  table.add({"slice_scatter", "select_scatter", "diagonal_scatter"},
            [](Rewriter& r) { return around_view(r, r["self"], r["src"]); });
  table.add({"diagonal_copy", "expand_copy", "permute_copy", "select_copy.int", "slice_copy.Tensor",
             "t_copy", "transpose_copy.int", "unfold_copy", "unsqueeze_copy", "view_copy"},
            copy_of_view);
  table.add({"diag_embed"}, diag_embed);
  table.add({"unfold_backward"}, unfold_backward);
  table.add({"flip"}, flip);
  table.add({"roll"}, roll);
  table.add({"repeat"}, repeat);
  table.add({"tril"}, [](Rewriter& r) -> Terms { return {where(height(r) <= 0, r["self"], 0)}; });
  table.add({"triu"}, [](Rewriter& r) -> Terms { return {where(0 <= height(r), r["self"], 0)}; });
  table.add({"arange", "arange.start", "arange.start_step"}, [](Rewriter& r) -> Terms {
    return {plus_if_given(r.positions(r.result_sizes()[0]) * r["step"], r["start"])};
  });
  add_shuffles(table);
}

}  // namespace stridefuzz::tracer
