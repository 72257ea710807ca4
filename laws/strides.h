#pragma once

#include <boost/container/small_vector.hpp>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "laws/law.h"

// The strides that a law gives. `Int` is a plain integer, or a symbolic one whose comparisons
// record guards, so nothing here compares what it need not.
namespace stridefuzz::laws {

template <typename Item>
using Few = boost::container::small_vector<Item, 6>;

template <typename Int>
struct Strided {
  std::span<const Int> sizes;
  std::span<const Int> strides;

  size_t rank() const { return sizes.size(); }
};

// For symbolic integers, it is false wherever that would take a guard.
inline bool is_evidently(int64_t left, int64_t right) { return left == right; }

// Whether that dimension can come next, after so many elements with no gaps.
template <typename Int>
bool goes_on_from(const Strided<Int>& x, size_t dim, const Int& dense) {
  return is_evidently(x.strides[dim], dense) || x.sizes[dim] == 1 || x.strides[dim] == dense;
}

// Dimensions, from the innermost to the outermost.
using DimOrder = Few<size_t>;

inline DimOrder contiguous_order(size_t rank) {
  DimOrder order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return order;
}

// Only ranks 4 and 5 have that format.
inline DimOrder format_order(size_t rank, bool is_channels_last) {
  DimOrder order = contiguous_order(rank);
  if (is_channels_last && (rank == 4 || rank == 5))
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return order;
}

template <typename Int>
Few<Int> dense_strides(std::span<const Int> sizes, const DimOrder& order) {
  Few<Int> strides(sizes.size());
  Int dense = 1;
  for (const size_t dim : order) {
    strides[dim] = dense;
    if (sizes[dim] != 0) dense = dense * sizes[dim];
  }
  return strides;
}

// Whether it has that order, with no gaps.
template <typename Int>
bool lies_in(const Strided<Int>& x, const DimOrder& order) {
  Int dense = 1;
  for (const size_t dim : order) {
    if (!goes_on_from(x, dim, dense)) return false;
    dense = dense * x.sizes[dim];
  }
  return true;
}

// Its own order, if it has neither gaps nor overlaps.
template <typename Int>
std::optional<DimOrder> dense_order(const Strided<Int>& x) {
  DimOrder order = contiguous_order(x.rank());
  Int dense = 1;
  for (auto next = order.begin(); next != order.end(); ++next) {
    const auto found =
        std::find_if(next, order.end(), [&](size_t dim) { return goes_on_from(x, dim, dense); });
    if (found == order.end()) return std::nullopt;
    std::rotate(next, found, found + 1);
    dense = dense * x.sizes[*next];
  }
  return order;
}

// c10's is_channels_last_strides_2d and _3d.
template <typename Int>
bool suggests_channels_last(const Strided<Int>& x) {
  if ((x.rank() != 4 && x.rank() != 5) || x.strides[1] == 0) return false;
  Int least = x.strides[1];
  for (const size_t dim : format_order(x.rank(), true)) {
    if (x.sizes[dim] == 0 || x.strides[dim] < least || (dim == 0 && least == x.strides[1]))
      return false;
    least = x.strides[dim] * x.sizes[dim];
  }
  return true;
}

// The first operand that tells two dimensions apart decides. They must broadcast to `sizes`.
template <typename Int>
DimOrder order_by_strides(const Few<Strided<Int>>& operands, std::span<const Int> sizes) {
  const auto stride_of = [&](const Strided<Int>& x, size_t dim) -> Int {
    const size_t added = sizes.size() - x.rank();
    if (dim < added || (x.sizes[dim - added] == 1 && sizes[dim] != 1)) return 0;
    return x.strides[dim - added];
  };
  const auto compare = [&](size_t inner, size_t outer) {
    for (const Strided<Int>& x : operands) {
      const Int left = stride_of(x, inner);
      const Int right = stride_of(x, outer);
      if (left == 0 || right == 0) continue;
      if (left < right) return -1;
      if (left > right || sizes[inner] > sizes[outer]) return 1;
    }
    return 0;
  };
  DimOrder order = contiguous_order(sizes.size());
  for (size_t next = 1; next < order.size(); ++next) {
    for (size_t moving = next, other = next; other-- > 0;) {
      const int comparison = compare(order[other], order[moving]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  return order;
}

template <typename Int>
std::optional<DimOrder> elementwise_order(const Few<Strided<Int>>& operands,
                                          std::span<const Int> sizes) {
  bool has_broadcast = false;
  for (const Strided<Int>& x : operands) {
    if (x.rank() > sizes.size()) return std::nullopt;
    has_broadcast = has_broadcast || x.rank() < sizes.size();
    for (size_t own = 0, dim = sizes.size() - x.rank(); own < x.rank(); ++own, ++dim) {
      if (x.sizes[own] != 1 && x.sizes[own] != sizes[dim]) return std::nullopt;
      has_broadcast = has_broadcast || (x.sizes[own] == 1 && sizes[dim] != 1);
    }
  }
  // TensorIterator's short cuts, which the strides of size-1 dimensions cannot mislead.
  for (const bool is_channels_last : {false, true}) {
    if (has_broadcast || (is_channels_last && sizes.size() != 4)) break;
    const DimOrder order = format_order(sizes.size(), is_channels_last);
    if (std::ranges::all_of(operands, [&](const auto& x) { return lies_in(x, order); }))
      return order;
  }
  return order_by_strides(operands, sizes);
}

template <typename Int>
std::optional<DimOrder> order_under(Law::Kind kind, const Few<Strided<Int>>& asked,
                                    std::span<const Int> sizes) {
  using enum Law::Kind;
  const size_t rank = sizes.size();
  const auto suggests = [&](const Strided<Int>& x) {
    return x.rank() == rank && suggests_channels_last(x);
  };
  if (kind == contiguous || kind == column_major) {
    DimOrder order = contiguous_order(rank);
    if (kind == column_major && rank > 1) std::swap(order[0], order[1]);
    return order;
  }
  if (kind == elementwise) return elementwise_order(asked, sizes);
  if (asked.empty()) return std::nullopt;
  if (kind == memory_format) return format_order(rank, std::ranges::any_of(asked, suggests));
  if (kind == shared_format) return format_order(rank, std::ranges::all_of(asked, suggests));
  if (asked[0].rank() != rank) return std::nullopt;
  if (kind != dense_format) return order_by_strides(asked, asked[0].sizes);
  if (lies_in(asked[0], contiguous_order(rank))) return contiguous_order(rank);
  return format_order(rank, lies_in(asked[0], format_order(rank, true)) || suggests(asked[0]));
}

// Of a result with these sizes. Nothing if the law has no meaning for such a call. The stride of a
// dimension of size 1 addresses nothing, and no law speaks of it.
template <typename Int>
std::optional<Few<Int>> strides_under(const Law& law, std::span<const Strided<Int>> operands,
                                      std::span<const Int> sizes) {
  if (sizes.empty()) return Few<Int>();
  Few<Strided<Int>> asked;
  for (const int64_t index : law.asked_among(operands.size())) asked.push_back(operands[index]);
  if (law.kind == Law::Kind::same_strides && !asked.empty() && asked[0].rank() == sizes.size()) {
    // As at::has_internal_overlap sees it.
    bool overlaps = false;
    for (size_t dim = 0; dim < sizes.size(); ++dim)
      overlaps = overlaps || (asked[0].strides[dim] == 0 && asked[0].sizes[dim] > 1);
    if (!overlaps) return Few<Int>(asked[0].strides.begin(), asked[0].strides.end());
  }
  const std::optional<DimOrder> order = order_under(law.kind, asked, sizes);
  return order ? std::optional(dense_strides(sizes, *order)) : std::nullopt;
}

}  // namespace stridefuzz::laws
