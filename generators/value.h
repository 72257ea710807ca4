#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "program/arg.h"
#include "program/layout.h"

namespace stridefuzz {

// One size of a tensor, under each binding. This is all that the generator knows of symbolic
// shapes: two sizes are the same symbol if they agree everywhere.
class Extent {
 public:
  // With fewer bindings than this, the last one is repeated.
  static constexpr size_t kBindings = 3;

  Extent(int64_t constant = 1) { values_.fill(constant); }

  int64_t operator[](size_t binding) const { return values_.at(binding); }
  // Bindings must be set in order.
  void set(size_t binding, int64_t value) {
    std::fill(values_.begin() + binding, values_.end(), value);
  }

  int64_t min() const { return std::ranges::min(values_); }
  int64_t max() const { return std::ranges::max(values_); }
  bool is_constant() const { return min() == max(); }
  bool is_multiple_of(int64_t divisor) const {
    return std::ranges::all_of(values_, [&](int64_t value) { return value % divisor == 0; });
  }

  friend Extent operator*(Extent left, const Extent& right) {
    for (size_t i = 0; i < kBindings; ++i) left.values_.at(i) *= right[i];
    return left;
  }
  friend Extent operator/(Extent left, int64_t divisor) {
    for (int64_t& value : left.values_) value /= divisor;
    return left;
  }
  bool operator==(const Extent&) const = default;

 private:
  std::array<int64_t, kBindings> values_{};
};

using Shape = std::vector<Extent>;

inline Extent numel(const Shape& shape) {
  Extent product;
  for (const Extent& extent : shape) product = product * extent;
  return product;
}

// What eager has shown of a tensor in the program so far.
struct Value {
  std::string name;
  DType dtype = DType::float32;
  Shape shape;
  bool requires_grad = false;
  bool positive = false;
  bool writable = false;    // Autograd allows a write, and no element of its base is there twice.
  bool overlaps = false;    // An element of its own may be there twice.
  bool usable = true;       // As an operand. If not, it can still be returned.
  bool is_extreme = false;  // It has numbers that are huge, or not finite.
  bool is_given = false;    // Its values are an example's, so nothing may take its place.
  bool is_hidden = false;   // Nor returned: its block has ended, or it is random.
  LayoutClass layout = LayoutClass::contiguous;  // Under the first binding.
  std::string storage;  // The earliest value that it shares memory with, under any binding.

  int64_t rank() const { return std::ssize(shape); }
  bool is_empty() const { return numel(shape).min() == 0; }
  // Dimensions may be negative, as in PyTorch.
  const Extent& extent(int64_t dim) const { return shape.at(dim < 0 ? dim + rank() : dim); }

  // As arguments: a number where the bindings agree, else x.size(dim).
  Arg size(int64_t dim) const {
    return extent(dim).is_constant() ? Arg(extent(dim)[0]) : Arg::size(name, dim);
  }
  Args sizes(int64_t first = 0) const {
    Args all;
    for (int64_t dim = first; dim < rank(); ++dim) all.push_back(size(dim));
    return all;
  }
  Arg device() const { return Arg::keyword("device", Arg::device(name)); }
  operator Arg() const { return Arg::tensor(name); }
};

}  // namespace stridefuzz
