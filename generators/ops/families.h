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
Family write_ops();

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
