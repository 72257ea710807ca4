#include "tracer/shapes/strides.h"

#include <algorithm>
#include <numeric>

namespace stridefuzz::tracer {
namespace {

Ints hints_of(const Syms& syms) {
  Ints hints(syms.size());
  std::ranges::transform(syms, hints.begin(), &Sym::hint);
  return hints;
}

std::string list_text(const Syms& syms) {
  std::string text;
  for (const Sym& sym : syms) text += (text.empty() ? "" : ", ") + sym.text();
  return "[" + text + "]";
}

Sym at_least_one(const Sym& size) { return size == 0 ? 1 : size; }

}  // namespace

Geometry Meta::hint() const { return {hints_of(sizes), hints_of(strides), offset.hint()}; }

std::string Meta::text() const {
  return std::string(name_of(dtype)) + list_text(sizes) +
         (sizes.empty() ? "" : " strides " + list_text(strides)) +
         (offset.is(0) ? "" : " offset " + offset.text());
}

bool is_empty(const Meta& meta) {
  return std::ranges::any_of(meta.sizes, [](const Sym& size) { return size == 0; });
}

Sym numel(const Syms& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Sym(1), std::multiplies());
}

// Two sizes that are not 1 are equal in every valid program, so that needs no guard.
Syms broadcast(const Syms& left, const Syms& right) {
  if (left.size() < right.size()) return broadcast(right, left);
  Syms sizes = left;
  for (size_t i = 0; i < right.size(); ++i) {
    Sym& size = sizes[sizes.size() - right.size() + i];
    if (size.is(right[i]) || right[i].is(1)) continue;
    if (size.is(1) || (right[i] != 1 && size == 1)) size = right[i];
  }
  return sizes;
}

Meta contiguous(DType dtype, const Syms& sizes) {
  Meta meta{dtype, sizes, Syms(sizes.size(), Sym(1))};
  for (size_t dim = sizes.size(); dim-- > 1;) {
    meta.strides[dim - 1] = meta.strides[dim] * at_least_one(sizes[dim]);
  }
  return meta;
}

Ints stride_order(const Ints& sizes, const Ints& strides) {
  Ints order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t d) { return std::tuple(strides[d], sizes[d] > 1, -d); });
  return order;
}

Meta dense_in_order_of(DType dtype, const Syms& sizes, const Ints& strides) {
  Meta meta{dtype, sizes, Syms(sizes.size())};
  Sym dense = 1;
  for (const int64_t dim : stride_order(hints_of(sizes), strides)) {
    const bool keeps_its_own = sizes[dim] == 1 && dense.hint() != strides[dim];
    meta.strides[dim] = keeps_its_own ? strides[dim] : dense;
    dense = dense * at_least_one(sizes[dim]);
  }
  return meta;
}

bool same_addresses(const Geometry& left, const Geometry& right) {
  if (left.sizes != right.sizes) return false;
  if (std::ranges::count(left.sizes, 0) > 0) return true;
  return same_significant_strides(left, right) && left.offset == right.offset;
}

bool is_dense(const Meta& meta) { return is_empty(meta) || laws::dense_order(meta.strided()); }

std::optional<Syms> view_strides(const Meta& base, const Syms& sizes) {
  // The base is cut into runs of evenly spaced elements. A new dimension must stay within one.
  Syms strides(sizes.size(), Sym(1));
  int64_t unplaced = std::ssize(sizes);
  for (int64_t dim = base.rank(); dim > 0;) {
    const Sym step = base.strides[--dim];
    Sym length = base.sizes[dim];
    while (dim > 0 && (base.sizes[dim - 1] == 1 || base.strides[dim - 1] == step * length)) {
      length = length * base.sizes[--dim];
    }
    Sym covered = 1;
    for (; unplaced > 0 && (sizes[unplaced - 1] == 1 || covered < length); --unplaced) {
      strides[unplaced - 1] = step * covered;
      covered = covered * sizes[unplaced - 1];
    }
    if (covered != length) return std::nullopt;
  }
  return strides;
}

void specialise(const Syms& syms) {
  for (const Sym& sym : syms) sym.specialise();
}

}  // namespace stridefuzz::tracer
