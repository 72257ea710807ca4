#include "generators/holes.h"

#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

// Equal sizes fit most operators, whatever these ask of them.
Value first_tensor(Draw& d) {
  const auto rank = d.one_of<int64_t>({2, 2, 2, 3, 3, 4, 1});
  const Want want{.min_rank = rank, .max_rank = rank, .floating = !d.chance(8), .non_empty = true};
  Value x = d.tensor(want);
  return d.flag() ? x : d.new_input(Shape(rank, x.extent(0)), x.dtype);
}

Arg tensor_beside(Draw& d, const Value& x) {
  if (x.rank() == 0) return first_tensor(d);
  Shape as_factor = x.shape;
  as_factor.at(std::max<int64_t>(0, x.rank() - 2)) = x.extent(-1);
  switch (d.between(0, 5)) {
    case 0: return d.new_input(x.shape, x.dtype);
    case 1: return d.new_input(as_factor, x.dtype);
    case 2: return d.new_input({x.extent(-1), x.extent(-1)}, x.dtype);
    case 3: return d.new_input({x.extent(-1)}, x.dtype);
    case 4: return d.broadcastable_with(x, x.dtype);
    default: return d.scalar(x);
  }
}

Arg integers_beside(Draw& d, const Value& x) {
  Args sizes = x.sizes();
  if (x.rank() == 0) return Arg::list(sizes);
  switch (d.between(0, 6)) {
    case 0: return d.permutation(x.rank());
    case 1: return d.axes(x);
    case 2: return Arg::list({-1, x.size(-1)});
    case 3: return Arg::list(Args{1} + sizes);
    case 4: return Arg::list({1, Arg::arithmetic(x.size(d.axis(x)), "-", 1)});
    case 5: std::ranges::reverse(sizes); return Arg::list(sizes);
    default: return Arg::list(sizes);
  }
}

}  // namespace

Arg guess(Draw& d, Hole hole, const std::optional<Value>& like) {
  switch (hole) {
    case Hole::tensor: return like ? tensor_beside(d, *like) : first_tensor(d);
    case Hole::tensors: {
      const Value x = first_tensor(d);
      return Arg::list({x, d.new_input(x.shape, x.dtype)});
    }
    case Hole::index:
      if (!like || like->rank() == 0) throw DeadEnd();
      return d.new_distinct_indices(Shape(like->rank(), 1), 0, like->extent(d.axis(*like)));
    case Hole::integer:
      if (like && like->rank() > 0 && d.chance(15)) return like->size(d.axis(*like));
      return d.one_of<int64_t>({0, 0, 1, 1, -1, 2});
    case Hole::integers:
      return like ? integers_beside(d, *like) : Arg(d.several(d.between(1, 2), 2, 5));
    case Hole::number: return d.one_of<Arg>({1, 1, 2, 0.5, -1});
    case Hole::boolean: return d.flag();
    case Hole::dtype:
      return like && d.flag() ? like->dtype
                              : d.one_of({DType::float32, DType::bfloat16, DType::float16,
                                          DType::float64, DType::int64});
  }
  throw DeadEnd();
}

}  // namespace stridefuzz
