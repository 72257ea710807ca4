#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace stridefuzz {

using Ints = std::vector<int64_t>;

// A value for each symbol of a program.
using Binding = std::map<std::string, int64_t>;

// A constant, or the name of a symbol.
using Size = std::variant<int64_t, std::string>;

int64_t evaluate(const Size& size, const Binding& binding);
Ints evaluate(const std::vector<Size>& sizes, const Binding& binding);
Ints values_of(const Size& size, const std::vector<Binding>& bindings);
std::string to_text(const Size& size);

// A layout as users make one, which holds under any binding: a dense tensor is permuted, sliced
// and expanded. Each list has an entry for every dimension, or is empty where it changes nothing.
struct Arrangement {
  Ints order;  // The dimensions as they lie in memory, outermost first.
  Ints step;   // The slice's step, or 0 for an expanded dimension.
  Ints start;  // The slice's start.

  int64_t dim_at(size_t position) const {
    return order.empty() ? static_cast<int64_t>(position) : order[position];
  }
  int64_t step_of(size_t dim) const { return step.empty() ? 1 : step[dim]; }
  int64_t start_of(size_t dim) const { return start.empty() ? 0 : start[dim]; }

  // 0 for the contiguous arrangement, which fits every rank.
  size_t rank() const { return std::max({order.size(), step.size(), start.size()}); }
  bool is_contiguous() const { return order.empty() && is_dense(); }
  bool is_dense() const { return step.empty() && start.empty(); }
  bool operator==(const Arrangement&) const = default;
};

// Empties the lists that change nothing, so that equal layouts compare equal.
Arrangement normalised(Arrangement arrangement);
Arrangement without_dim(Arrangement arrangement, int64_t dim);

Ints channels_last_order(size_t rank);
// "channels_last" or "channels_last_3d" where the order is that format's, else "".
std::string memory_format_of(const Ints& order);

// Any other layout, as as_strided takes it.
struct ExplicitStrides {
  std::vector<Size> strides;
  Size offset;
  int64_t storage = 0;  // Elements in the storage, where it is longer than the tensor needs.

  bool operator==(const ExplicitStrides&) const = default;
};

using Layout = std::variant<Arrangement, ExplicitStrides>;

// A layout under one binding.
struct Geometry {
  Ints sizes;
  Ints strides;
  int64_t offset = 0;

  int64_t numel() const;
  // The least number of elements that a storage needs to hold it.
  int64_t storage_size() const;
  bool operator==(const Geometry&) const = default;
};

// These throw std::domain_error where the arithmetic overflows.
Geometry geometry_of(const Ints& sizes, const Arrangement& arrangement);
Geometry geometry_of(const std::vector<Size>& sizes, const Layout& layout, const Binding& binding);

// Strides of size-1 dimensions address nothing, and PyTorch does not compare them either.
bool same_significant_strides(const Geometry& left, const Geometry& right);
// Whether two elements may lie at one address.
bool may_overlap(const Geometry& geometry);

// `mixed` has more than one of the traits. The numbers are stored, and index the names.
enum class LayoutClass : uint8_t {
  contiguous = 0,
  channels_last = 1,
  permuted = 2,
  sliced = 3,
  expanded = 4,
  mixed = 5
};
inline constexpr std::array<std::string_view, 6> kLayoutClassNames{
    "contiguous", "channels_last", "permuted", "sliced", "expanded", "mixed"};

LayoutClass class_of(const Geometry& geometry);

// An arrangement with the same stride order, expanded dimensions, and places of gaps.
Arrangement approximate(const Geometry& geometry);

}  // namespace stridefuzz
