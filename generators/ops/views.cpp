#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

// Other sizes for the same elements: two dimensions merged, one split, a 1 added, or all flat.
Args regroup(Draw& d) {
  const Value x = d.tensor();
  Args sizes = x.sizes();
  const int64_t dim = d.between(0, x.rank() - 1);
  const int64_t factor = d.between(2, 3);
  const int64_t way = d.between(0, 4);
  if (way == 0) {
    sizes = {-1};
  } else if (way <= 2 && dim + 1 < x.rank()) {
    sizes[dim] = d.flag() ? product({sizes[dim], sizes[dim + 1]}) : -1;
    sizes.erase(sizes.begin() + dim + 1);
  } else if (way <= 3 && x.rank() > 0 && x.extent(dim).is_multiple_of(factor)) {
    sizes[dim] = -1;
    sizes.insert(sizes.begin() + dim + d.between(0, 1), factor);
  } else {
    sizes.insert(sizes.begin() + d.between(0, x.rank()), 1);
  }
  return {x, Arg::list(sizes)};
}

Args expand(Draw& d) {
  const Value x = d.tensor();
  Args sizes;
  if (x.rank() < 5 && d.flag()) sizes.emplace_back(d.between(1, 3));
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    sizes.push_back(x.extent(dim) == 1 ? d.between(1, 4) : d.flag() ? x.size(dim) : -1);
  }
  return {x, Arg::list(sizes)};
}

Args two_axes(Draw& d) {
  const Value x = d.tensor({.min_rank = 2});
  const Ints dims = d.permutation(x.rank());
  return {x, dims[0], dims[1]};
}

}  // namespace

Family view_ops() {
  Family ops{.name = "views", .kind = FamilyKind::views};
  ops.add({"permute"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 2});
    return {x, d.permutation(x.rank())};
  });
  ops.add({"transpose.int", "movedim.int"}, two_axes);
  ops.add({"t"}, unary({.max_rank = 2}));
  ops.add({"reshape", "view"}, regroup);
  ops.add({"expand"}, expand);
  ops.add({"slice.Tensor"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    return Args{x} + slice_of(d, x);
  });
  ops.add({"narrow"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .non_empty = true});
    const int64_t dim = d.axis(x);
    const int64_t start = d.between(0, x.extent(dim).min() - 1);
    return {x, dim, start, d.between(1, x.extent(dim).min() - start)};
  });
  ops.add({"select.int"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .non_empty = true});
    const int64_t dim = d.axis(x);
    return {x, dim, d.chance(20) ? -1 : d.between(0, x.extent(dim).min() - 1)};
  });
  ops.add({"squeeze.dim"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    const auto one = std::ranges::find(x.shape, Extent(1));
    return {x, one == x.shape.end() ? d.axis(x) : one - x.shape.begin()};
  });
  ops.add({"unsqueeze"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.max_rank = 4});
    return {x, d.between(0, x.rank())};
  });
  ops.add({"flatten.using_ints"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 2});
    const int64_t first = d.between(0, x.rank() - 2);
    return {x, first, d.between(first + 1, x.rank() - 1)};
  });
  ops.add({"diagonal"}, [](Draw& d) -> Args {
    const Args args = two_axes(d);
    return {args[0], d.one_of({0, 1, -1}), args[1], args[2]};
  });
  ops.add({"alias"}, unary());
  ops.add({"squeeze.dims"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    return {x, d.axes(x)};
  });
  ops.add({"unfold"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .max_rank = 4, .non_empty = true});
    const int64_t dim = d.axis(x);
    return {x, dim, d.between(1, std::min<int64_t>(3, x.extent(dim).min())), d.between(1, 4)};
  });
  ops.add({"split_with_sizes"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .non_empty = true});
    const int64_t dim = d.axis(x);
    const int64_t first = d.between(1, x.extent(dim).min() - 1);
    const Arg rest = x.extent(dim).is_constant() ? Arg(x.extent(dim)[0] - first)
                                                 : Arg::arithmetic(x.size(dim), "-", first);
    return {x, Arg::list({first, rest}), dim};
  });
  ops.add(
      {"as_strided"},
      [](Draw& d) {
        const Value x = d.tensor({.non_empty = true});
        return Args{x} + strided_window(d);
      },
      kNotNative);
  // Never to a floating dtype from another, since most bit patterns are no moderate number.
  ops.add({"view.dtype"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    if (x.dtype == DType::boolean) return {x, DType::uint8};
    return {x, d.one_of({x.dtype, DType::int32, DType::int16, DType::uint8})};
  });
  return ops;
}

}  // namespace stridefuzz
