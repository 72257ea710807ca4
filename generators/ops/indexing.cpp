#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

constexpr Want kIndexed{.min_rank = 1, .non_empty = true};

// Where results are summed, an index may be there twice.
enum class Repeats : uint8_t { never, allowed };

Value indices(Draw& d, const Shape& shape, int64_t dim, const Extent& bound, Repeats repeats) {
  return repeats == Repeats::never ? d.new_distinct_indices(shape, dim, bound)
                                   : d.new_indices(shape, bound);
}

// self, dim, index and source, for index_add (a vector of indices) or scatter (one for each
// element).
DrawArgs update_along_axis(bool index_is_vector, Repeats repeats) {
  return [=](Draw& d) -> Args {
    const Value x = d.tensor(kIndexed);
    const int64_t dim = d.between(0, x.rank() - 1);
    Shape part = x.shape;
    part[dim] = d.between(1, std::min<int64_t>(x.extent(dim).min(), 4));
    const Value index = index_is_vector ? indices(d, {part[dim]}, 0, x.extent(dim), repeats)
                                        : indices(d, part, dim, x.extent(dim), repeats);
    return {x, dim, index, d.tensor(part, x.dtype)};
  };
}

DrawArgs fill_along_axis(bool index_is_vector) {
  return [=](Draw& d) {
    Args args = update_along_axis(index_is_vector, Repeats::allowed)(d);
    args.back() = 2;
    return args;
  };
}

// Tensors for some dimensions, which broadcast against each other, and None for those between.
Args advanced_index(Draw& d) {
  const Value x = d.tensor(kIndexed);
  const Extent count = d.extent();
  Args list;
  for (int64_t dim = 0, last = d.between(0, x.rank() - 1); dim <= last; ++dim) {
    if (dim < last && d.flag()) {
      list.emplace_back();
    } else {
      list.push_back(d.new_indices(d.chance(30) ? Shape{2, 1} : Shape{count}, x.extent(dim)));
    }
  }
  return {x, Arg::list(list)};
}

Args index_put(Draw& d) {
  const Value x = d.tensor(kIndexed);
  const int64_t dim = d.between(0, x.rank() - 1);
  const bool accumulates = d.flag();
  Shape part = x.shape;
  part[dim] = d.between(1, std::min<int64_t>(x.extent(dim).min(), 4));
  Args list(dim);
  list.push_back(
      indices(d, {part[dim]}, 0, x.extent(dim), accumulates ? Repeats::allowed : Repeats::never));
  return {x, Arg::list(list), d.tensor(d.chance(20) ? Shape{} : part, x.dtype), accumulates};
}

Value sorted_boundaries(Draw& d, const Value& x) {
  return d.call("sort", {d.new_constant({d.extent()}, x.dtype)});
}

}  // namespace

Family indexing_ops() {
  Family ops{.name = "indexing", .weight = 10, .kind = FamilyKind::moves};
  ops.add(
      {"index_select"},
      [](Draw& d) -> Args {
        const Value x = d.tensor(kIndexed);
        const int64_t dim = d.axis(x);
        return {x, dim, d.new_indices({d.extent()}, x.extent(dim))};
      },
      kOut);
  ops.add(
      {"gather"},
      [](Draw& d) -> Args {
        const Value x = d.tensor(kIndexed);
        const int64_t dim = d.axis(x);
        return {x, dim, d.new_indices(x.shape, x.extent(dim))};
      },
      kOut);
  ops.add({"index.Tensor", "_unsafe_index.Tensor"}, advanced_index);
  ops.add({"index_put"}, index_put, kInPlace);
  ops.add({"index_add"}, update_along_axis(true, Repeats::allowed), kInPlace | kOut);
  ops.add({"index_copy"}, update_along_axis(true, Repeats::never), kInPlace);
  ops.add({"index_fill.int_Scalar"}, fill_along_axis(true), kInPlace);
  ops.add({"scatter.src"}, update_along_axis(false, Repeats::never), kInPlace);
  ops.add({"scatter.value"}, fill_along_axis(false), kInPlace);
  ops.add({"scatter_add"}, update_along_axis(false, Repeats::allowed), kInPlace);
  ops.add(
      {"scatter_reduce.two"},
      [](Draw& d) {
        const Args operands = update_along_axis(false, Repeats::allowed)(d);
        return operands + Args{Arg::string(d.one_of({"sum", "amax", "mean", "prod"})),
                               Arg::keyword("include_self", d.flag())};
      },
      kInPlace);
  ops.add({"take"}, [](Draw& d) -> Args {
    const Value x = d.tensor(kIndexed);
    return {x, d.new_indices(d.shape({.max_rank = 3}), numel(x.shape))};
  });
  ops.add(
      {"put"},
      [](Draw& d) -> Args {
        const Value x = d.tensor(kIndexed);
        const Shape count{d.between(1, 3)};
        return {x, d.new_distinct_indices(count, 0, numel(x.shape)), d.tensor(count, x.dtype)};
      },
      kInPlace);
  ops.add(
      {"masked_scatter"},
      [](Draw& d) -> Args {
        const Value x = d.tensor(kIndexed);
        return {x, d.tensor(x.shape, DType::boolean), d.tensor(x.shape, x.dtype)};
      },
      kInPlace);
  // Of an input, since rounding could make another element of a computed tensor zero.
  ops.add({"nonzero"}, unary({.min_rank = 1, .fresh = true}));
  ops.add({"embedding"}, [](Draw& d) -> Args {
    const Value table =
        d.tensor({.min_rank = 2, .max_rank = 2, .floating = true, .non_empty = true});
    return {table, d.new_indices(d.shape({.max_rank = 3}), table.extent(0))};
  });
  ops.add({"_embedding_bag"}, [](Draw& d) -> Args {
    const Value table =
        d.tensor({.min_rank = 2, .max_rank = 2, .floating = true, .non_empty = true});
    const Value offsets = d.call("arange.start_step", {0, 4, 2, table.device()});
    const Value words = d.draft().add_input({.dtype = DType::int64,
                                             .sizes = {d.between(4, 6)},
                                             .below = d.draft().size_of(table.extent(0))});
    return {table, words, offsets, false, d.between(0, 2)};
  });
  ops.add(
      {"searchsorted.Tensor"},
      [](Draw& d) -> Args {
        const Value x = d.tensor();
        return {sorted_boundaries(d, x), x, Arg::keyword("right", d.flag())};
      },
      kNotNative | kFixedOperands | kTameOperands);
  ops.add(
      {"bucketize.Tensor"},
      [](Draw& d) -> Args {
        const Value x = d.tensor();
        return {x, sorted_boundaries(d, x), Arg::keyword("out_int32", d.flag()),
                Arg::keyword("right", d.flag())};
      },
      kNotNative | kFixedOperands | kTameOperands);
  ops.add(
      {"index_reduce"},
      [](Draw& d) {
        const Args operands = update_along_axis(true, Repeats::allowed)(d);
        return operands + Args{Arg::string(d.one_of({"amax", "amin", "mean", "prod"})),
                               Arg::keyword("include_self", d.flag())};
      },
      kInPlace | kNotNative);
  return ops;
}

}  // namespace stridefuzz
