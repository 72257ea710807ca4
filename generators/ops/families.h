#pragma once

#include "generators/op_table.h"

namespace stridefuzz {

Family view_ops();
Family copy_ops();
Family pointwise_ops();
Family reduction_ops();
Family norm_ops();
Family matmul_ops();
Family spatial_ops();
Family movement_ops();
Family indexing_ops();
Family write_ops();
Family loss_ops();
Family linalg_ops();
Family complex_ops();
Family backward_ops();

inline constexpr double kEps = 1e-5;  // For the norms.

// The product of sizes, with the constants among them folded.
inline Arg product(const Args& sizes) {
  int64_t constant = 1;
  std::optional<Arg> symbolic;
  for (const Arg& size : sizes) {
    if (size.kind == Arg::Kind::integer) {
      constant *= size.integer;
    } else {
      symbolic = symbolic ? Arg::arithmetic(*symbolic, "*", size) : size;
    }
  }
  if (!symbolic) return constant;
  return constant == 1 ? *symbolic : Arg::arithmetic(*symbolic, "*", constant);
}

// The sizes, strides and offset for as_strided. Eager refuses those that leave the storage.
inline Args strided_window(Draw& d) {
  const int64_t rank = d.between(1, 2);
  return {d.several(rank, 1, 4), d.several(rank, 1, 5), d.flag() ? d.between(0, 4) : Arg()};
}

// The dimension, start, end and step of a slice of x.
inline Args slice_of(Draw& d, const Value& x) {
  const int64_t dim = d.axis(x);
  const int64_t size = x.extent(dim).min();
  const int64_t start = d.chance(30) ? 0 : d.between(0, d.chance(5) ? size : size - 1);
  const Arg end = d.flag() ? Arg() : d.chance(30) ? -1 : d.between(start + 1, size);
  return {dim, start, end, d.between(1, 2)};
}

inline Args operator+(Args left, const Args& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

// The entry for an operator that takes one tensor and nothing else.
inline DrawArgs unary(const Want& want = {}) {
  return [want](Draw& d) -> Args { return {d.tensor(want)}; };
}

// The entry for an operator that takes a tensor and one of its dimensions.
inline DrawArgs along_axis(const Want& want) {
  return [want](Draw& d) -> Args {
    const Value x = d.tensor(want);
    return {x, d.axis(x)};
  };
}

}  // namespace stridefuzz
