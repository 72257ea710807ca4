#include "generators/ops/families.h"

// Operands are new inputs: where one overlaps the target, the result is not defined.
namespace stridefuzz {
namespace {

constexpr Want kTarget{.floating = true, .writable = true};

}  // namespace

Family write_ops() {
  Family ops{.weight = 7};
  ops.add({"relu_", "neg_", "sigmoid_", "zero_"}, unary(kTarget));
  ops.add({"tril_"}, unary({.min_rank = 2, .floating = true, .writable = true}));
  ops.add({"add_.Tensor", "mul_.Tensor", "copy_"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kTarget);
    const int64_t first = d.chance(25) ? d.between(0, x.rank()) : 0;
    return {x, d.new_input({x.shape.begin() + first, x.shape.end()}, x.dtype)};
  });
  ops.add({"fill_.Scalar", "clamp_min_"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kTarget);
    return {x, d.scalar(x)};
  });
  return ops;
}

}  // namespace stridefuzz
