#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

Args with_some_format(Draw& d, const Value& x, Args args) {
  if (d.chance(60)) args.push_back(Arg::keyword("memory_format", d.memory_format(x)));
  return args;
}

}  // namespace

Family copy_ops() {
  Family ops{.weight = 11};
  ops.add({"contiguous", "clone"}, [](Draw& d) {
    const Value x = d.tensor();
    return with_some_format(d, x, {x});
  });
  ops.add({"to.dtype"}, [](Draw& d) {
    const Value x = d.tensor();
    return with_some_format(d, x, {x, d.flag() ? d.dtype() : x.dtype});
  });
  ops.add({"zeros_like", "ones_like"}, unary());
  ops.add({"new_zeros", "new_ones"}, [](Draw& d) -> Args {
    const Value x = d.tensor();
    return {x, Arg::list(x.sizes(d.between(0, x.rank() - 1)))};
  });
  return ops;
}

}  // namespace stridefuzz
