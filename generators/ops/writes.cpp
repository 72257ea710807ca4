#include "generators/ops/families.h"

// The writes that are not derived from a functional operator.
namespace stridefuzz {
namespace {

Value written(Draw& d, const Want& want = {}, bool may_overlap = false) {
  d.write_to_next(may_overlap);
  return d.tensor(want);
}

// These give two views of x that have the same sizes.
std::pair<Value, Value> shifted(Draw& d, const Value& x, int64_t dim) {
  const int64_t shift = d.between(0, x.extent(dim).min() - 1);
  if (shift == 0) return {x, x};
  std::pair views{d.call("slice.Tensor", {x, dim, shift}),
                  d.call("slice.Tensor", {x, dim, 0, -shift})};
  if (d.flag()) std::swap(views.first, views.second);
  return views;
}

std::pair<Value, Value> transposed(Draw& d, Value x) {
  const Ints dims = d.permutation(x.rank());
  // Two sizes are seldom equal by chance.
  if (x.extent(dims[0]) != x.extent(dims[1])) {
    Shape square = x.shape;
    square[dims[1]] = square[dims[0]];
    x = d.new_constant(square, x.dtype);
    if (!x.writable) throw DeadEnd();
  }
  return {x, d.call("transpose.int", {x, dims[0], dims[1]})};
}

// x[a] = f(x[b]): the source is computed from the memory that it overwrites.
Args copy_within(Draw& d) {
  const Value x = written(d, {.min_rank = 1, .non_empty = true});
  const int64_t dim = d.axis(x);
  const auto [target, source] =
      x.rank() > 1 && d.chance(40) ? transposed(d, x) : shifted(d, x, dim);
  const std::string_view op = d.one_of({"clone", "neg", "flip"});
  return {target, d.call(op, op == "flip" ? Args{source, Ints{dim}} : Args{source})};
}

Args copy_from_elsewhere(Draw& d) {
  const Value x = written(d);
  const int64_t first = d.chance(20) ? d.between(0, x.rank()) : 0;
  return {x,
          d.tensor({x.shape.begin() + first, x.shape.end()}, d.chance(10) ? d.dtype() : x.dtype)};
}

// These change sizes or strides, which would outdate what is known of another name for the tensor.
Value unshared(Draw& d, const Want& want) {
  if (d.flag()) return d.call("clone", {d.tensor(want)});
  return d.new_constant(d.shape(want), DType::float32);
}

}  // namespace

Family write_ops() {
  Family ops{.name = "writes", .weight = 9, .kind = FamilyKind::writes};
  ops.add({"copy_"},
          [](Draw& d) { return d.chance(35) ? copy_within(d) : copy_from_elsewhere(d); });
  ops.add({"zero_"}, [](Draw& d) -> Args { return {written(d, {}, !d.native_only())}; });
  ops.add({"fill_.Scalar"}, [](Draw& d) -> Args {
    const Value x = written(d, {}, !d.native_only());
    return {x, d.scalar(x)};
  });
  // The commonest update, which as a derived form would be as rare as any.
  ops.add({"mul_.Tensor"}, [](Draw& d) -> Args { return {written(d), d.between(2, 3)}; });
  ops.add(
      {"transpose_"},
      [](Draw& d) -> Args {
        return {unshared(d, {.min_rank = 2}), 0, -1};
      },
      kNotNative);
  ops.add(
      {"unsqueeze_"},
      [](Draw& d) -> Args {
        return {unshared(d, {.max_rank = 4}), d.between(-1, 0)};
      },
      kNotNative);
  // Never larger, since new elements would be arbitrary.
  ops.add(
      {"resize_"},
      [](Draw& d) -> Args {
        const Value x = d.call("clone", {d.tensor({.min_rank = 2, .non_empty = true})});
        return {x, Arg::list(x.sizes(1))};
      },
      kNotNative);
  return ops;
}

}  // namespace stridefuzz
