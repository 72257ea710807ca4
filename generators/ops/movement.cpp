#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

DrawArgs join(bool sizes_may_differ) {
  return [=](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .max_rank = sizes_may_differ ? 5 : 4});
    const int64_t dim = d.between(0, x.rank() - 1);
    Args tensors{x};
    for (int64_t more = d.one_of({1, 1, 2, 0}); more > 0; --more) {
      Shape shape = x.shape;
      if (sizes_may_differ && d.flag()) shape[dim] = d.extent();
      tensors.push_back(d.tensor(shape, x.dtype));
    }
    return {Arg::list(tensors), dim};
  };
}

}  // namespace

Family movement_ops() {
  Family ops{.weight = 10};
  ops.add({"cat"}, join(true));
  ops.add({"stack"}, join(false));
  ops.add({"roll"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    if (d.chance(10)) return {x, d.several(1, 1, 3)};
    const Ints dims = d.axes(x);
    return {x, d.several(std::ssize(dims), -1, 3), dims};
  });
  ops.add({"flip"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    return {x, d.axes(x)};
  });
  ops.add({"repeat"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1});
    return {x, d.several(x.rank(), 1, 2)};
  });
  ops.add({"tril", "triu"}, [](Draw& d) -> Args {
    return {d.tensor({.min_rank = 2}), d.one_of({0, 1, -1})};
  });
  ops.add({"index_select"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .non_empty = true});
    const int64_t dim = d.axis(x);
    return {x, dim, d.new_indices({d.extent()}, x.extent(dim))};
  });
  ops.add({"gather"}, [](Draw& d) -> Args {
    const Value x = d.tensor({.min_rank = 1, .non_empty = true});
    const int64_t dim = d.axis(x);
    return {x, dim, d.new_indices(x.shape, x.extent(dim))};
  });
  return ops;
}

}  // namespace stridefuzz
