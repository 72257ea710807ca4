#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

Args with_some_format(Draw& d, const Value& x, Args args) {
  if (d.chance(60)) args.push_back(Arg::keyword("memory_format", d.memory_format(x)));
  return args;
}

DrawArgs like(const Want& want = {}) {
  return [want](Draw& d) {
    const Value x = d.tensor(want);
    return d.flag() ? with_some_format(d, x, {x}) : Args{x};
  };
}

// Of a layout in which no element is there twice.
Args sizes_and_strides(Draw& d) {
  const Ints sizes = d.several(d.between(1, 3), 2, 4);
  Arrangement layout = d.arrangement(std::ssize(sizes));
  std::ranges::replace(layout.step, 0, 1);
  return {sizes, geometry_of(sizes, layout).strides};
}

}  // namespace

Family copy_ops() {
  Family ops{.name = "copies", .weight = 11, .kind = FamilyKind::copies};
  ops.add({"contiguous", "clone"}, [](Draw& d) {
    const Value x = d.tensor();
    return with_some_format(d, x, {x});
  });
  ops.add({"to.dtype"}, [](Draw& d) {
    const Value x = d.tensor();
    return with_some_format(d, x, {x, d.flag() ? d.dtype() : x.dtype});
  });
  ops.add({"_to_copy"}, [](Draw& d) {
    const Value x = d.tensor();
    return with_some_format(d, x, {x, Arg::keyword("dtype", d.dtype())});
  });
  ops.add({"copy"}, [](Draw& d) -> Args {
    const Value x = d.tensor();
    return {x, d.tensor(x.shape, x.dtype)};
  });
  ops.add({"zeros_like", "ones_like"}, like());
  ops.add({"empty_like"}, like());
  ops.add({"rand_like", "randn_like"}, like({.floating = true}));
  ops.add({"full_like", "fill.Scalar"}, [](Draw& d) -> Args {
    return {d.tensor(), d.between(1, 3)};
  });
  ops.add({"new_full"}, [](Draw& d) -> Args {
    const Value x = d.tensor();
    return {x, Arg::list(x.sizes()), d.between(1, 3)};
  });
  ops.add({"new_empty"}, [](Draw& d) -> Args {
    const Value x = d.tensor();
    return {x, Arg::list(x.sizes())};
  });
  ops.add({"new_empty_strided"}, [](Draw& d) {
    const Value x = d.tensor();
    return Args{x} + sizes_and_strides(d);
  });
  ops.add({"empty_strided"}, [](Draw& d) {
    const Value x = d.tensor();
    return sizes_and_strides(d) + Args{x.device()};
  });
  ops.add({"empty.memory_format"}, [](Draw& d) {
    const Value x = d.tensor();
    return with_some_format(d, x, {Arg::list(x.sizes()), x.device()});
  });
  ops.add({"full"}, [](Draw& d) -> Args {
    const Value x = d.tensor();
    return {Arg::list(x.sizes()), 1.5, x.device()};
  });
  ops.add({"arange.start_step"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    return {0, x.size(0), d.between(1, 2), x.device()};
  });
  // Numbers, which the generator hands to a later call. Only an input's layout is promised.
  ops.add({"sym_size.int"}, along_axis({.min_rank = 1}));
  ops.add({"sym_numel"}, unary());
  ops.add({"sym_storage_offset", "sym_is_contiguous"}, unary({.non_empty = true, .fresh = true}),
          kNotNative);
  ops.add(
      {"sym_stride.int"},
      [](Draw& d) -> Args {
        const Value x = d.tensor({.min_rank = 1, .non_empty = true, .fresh = true});
        const int64_t dim = d.axis(x);
        if (x.extent(dim).min() < 2) throw DeadEnd();
        return {x, dim};
      },
      kNotNative);
  ops.add({"_local_scalar_dense"},
          [](Draw& d) -> Args { return {d.new_constant({}, DType::int64)}; });
  ops.add({"new_zeros", "new_ones"}, [](Draw& d) -> Args {
    const Value x = d.tensor();
    return {x, Arg::list(x.sizes(d.between(0, x.rank() - 1)))};
  });
  return ops;
}

}  // namespace stridefuzz
