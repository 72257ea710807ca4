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

}  // namespace

Family matmul_ops() {
  Family ops{.weight = 8};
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
  ops.add({"mm"}, product_of_rank(2, false));
  ops.add({"addmm"}, product_of_rank(2, true));
  ops.add({"bmm"}, product_of_rank(3, false));
  ops.add({"baddbmm"}, product_of_rank(3, true));
  ops.add({"mv"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 2, .max_rank = 2, .floating = true});
    return {x, d.tensor({x.extent(1)}, x.dtype)};
  });
  return ops;
}

}  // namespace stridefuzz
