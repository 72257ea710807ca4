#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

// A right operand for x, with x's batch dimensions if `batched`.
Value right_operand(Draw& d, const Value& x, bool batched) {
  Shape shape(x.shape.begin(), batched ? x.shape.end() - 2 : x.shape.begin());
  shape.push_back(x.extent(-1));
  shape.push_back(d.extent());
  return d.tensor(shape, x.dtype);
}

DrawArgs product_of_rank(int64_t rank, bool with_addend) {
  return [=](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = rank, .max_rank = rank, .floating = true});
    const Value y = right_operand(d, x, /*batched=*/true);
    if (!with_addend) return {x, y};
    Shape result = x.shape;
    result.back() = y.extent(-1);
    return {d.tensor(d.flag() ? result : Shape{result.back()}, x.dtype), x, y};
  };
}

// Models split one projection into heads, so the three operands are mostly laid out alike, with
// their features innermost. Only then do the fused kernels run.
Args attention(Draw& d) {
  const Want want{
      .min_rank = d.chance(20) ? 3 : 4, .max_rank = 4, .floating = true, .non_empty = true};
  Args args;
  if (d.chance(60)) {
    const Shape shape = d.shape(want);
    Arrangement layout{.order = d.permutation(std::ssize(shape) - 1)};
    layout.order.push_back(std::ssize(shape) - 1);
    while (args.size() < 3) args.push_back(d.new_input(shape, DType::float32, normalised(layout)));
  } else {
    const Value query = d.tensor(want);
    args = {query, d.tensor(query.shape, query.dtype), d.tensor(query.shape, query.dtype)};
  }
  if (d.chance(30)) args.push_back(Arg::keyword("is_causal", true));
  return args;
}

}  // namespace

Family matmul_ops() {
  Family ops{.name = "matmul", .weight = 8};
  ops.add({"linear"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .floating = true});
    const Extent features = d.extent();
    return {x, d.tensor({features, x.extent(-1)}, x.dtype),
            d.flag() ? d.tensor({features}, x.dtype) : Arg()};
  });
  ops.add({"matmul"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .floating = true});
    if (d.chance(15)) return {x, d.tensor({x.extent(-1)}, x.dtype)};
    return {x, right_operand(d, x, x.rank() > 2 && d.flag())};
  });
  ops.add({"mm"}, product_of_rank(2, false), kOut);
  ops.add({"addmm"}, product_of_rank(2, true), kOut);
  ops.add({"bmm"}, product_of_rank(3, false), kOut);
  ops.add({"baddbmm"}, product_of_rank(3, true));
  ops.add({"mv"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 2, .max_rank = 2, .floating = true});
    return {x, d.tensor({x.extent(1)}, x.dtype)};
  });
  ops.add(
      {"_int_mm"},
      [](Draw& d) -> Args {
        const Value x = d.new_input({d.extent(), d.extent()}, DType::int8);
        return {x, right_operand(d, x, /*batched=*/false)};
      },
      kNotNative);
  ops.add({"dot", "outer"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .max_rank = 1, .floating = true});
    return {x, d.tensor(x.shape, x.dtype)};
  });
  ops.add({"scaled_dot_product_attention"}, attention, kNotNative | kTameOperands);
  ops.add({"_cdist_forward"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 2, .max_rank = 3, .floating = true});
    return {x, d.new_input(x.shape, x.dtype), d.one_of({2.0, 1.0}), Arg()};
  });
  ops.add({"_pdist_forward"},
          unary({.min_rank = 2, .max_rank = 2, .floating = true, .non_empty = true}));
  return ops;
}

}  // namespace stridefuzz
