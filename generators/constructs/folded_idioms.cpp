#include "generators/constructs/constructs.h"
#include "generators/constructs/idioms.h"
#include "generators/ops/families.h"

namespace stridefuzz {
namespace {

Value steps_along(Draw& d, const Value& x, int64_t dim) {
  return d.call("arange.start_step", {0, x.size(dim), 1, x.device()});
}

Value uniform_constant(Draw& d, const Value& x) {
  const DType dtype = d.chance(25) ? d.dtype() : x.dtype;
  const Arg number = d.one_of<Arg>({0, 1, 0, 1, -1, 2});
  if (d.flag()) return d.call("full_like", {x, number, Arg::keyword("dtype", dtype)});
  const Args sizes = x.sizes(d.between(0, x.rank()));
  return d.call("full", {Arg::list(sizes), number, Arg::keyword("dtype", dtype), x.device()});
}

// Over the last two dimensions.
Value built_mask(Draw& d, const Value& x) {
  const Value rows = d.call("unsqueeze", {steps_along(d, x, -2), 1});
  const Value columns = d.call("unsqueeze", {steps_along(d, x, -1), 0});
  if (d.chance(30)) return d.call(d.one_of({"le.Tensor", "eq.Tensor"}), {rows, columns});
  const Value filled = d.call("new_full", {x, Arg::list(x.sizes(x.rank() - 2)), -100});
  if (d.chance(30)) return d.call("triu", {filled, 1});
  const bool swaps = x.extent(-1) == x.extent(-2) && d.flag();
  const Value zero = d.call("new_zeros", {x, Ints{}});
  return d.call("index_put_",
                {filled, Arg::list(swaps ? Args{columns, rows} : Args{rows, columns}), zero});
}

void with_constant(Draw& d) {
  Value x = d.tensor({.min_rank = 1, .non_empty = true});
  const int64_t way = d.between(0, 4);
  if (way == 4 && x.rank() > 1 && d.flag()) x = d.new_input({x.extent(-1), x.extent(-1)}, x.dtype);
  Value constant = way == 4 && x.rank() > 1 ? built_mask(d, x)
                   : way == 3               ? steps_along(d, x, -1)
                                            : uniform_constant(d, x);
  if (constant.rank() > 0 && d.chance(15)) constant = d.call("cumsum", {constant, -1});
  if (is_floating(x.dtype) && d.flag()) x = d.call(d.one_of({"neg", "ceil", "trunc", "sign"}), {x});
  const char* op =
      d.one_of({"add.Tensor", "add.Tensor", "mul.Tensor", "sub.Tensor", "maximum", "div.Tensor"});
  const Value y = d.call(op, d.chance(70) ? Args{x, constant} : Args{constant, x});
  if (!is_floating(y.dtype)) return;
  if (way == 4) {
    d.call("softmax.int", {y, -1});
  } else if (d.chance(70)) {
    d.attempt([&] { d.flag() ? probe_aliasing(d) : probe_sign_of_zero(d); });
  }
}

// Eager gives a new tensor for most of these, and a compiler that drops the call must too.
void call_that_does_nothing(Draw& d) {
  const Value x = d.tensor({.min_rank = 1, .non_empty = true});
  const int64_t dim = d.axis(x);
  const std::vector<std::pair<const char*, Args>> calls{
      {"add.Tensor", {x, 0}},
      {"sub.Tensor", {x, 0}},
      {"mul.Tensor", {x, 1}},
      {"div.Tensor", {x, 1}},
      {"pow.Tensor_Scalar", {x, 1}},
      {"constant_pad_nd", {x, Ints{0, 0}}},
      {"roll", {x, Ints{0}, Ints{dim}}},
      {"repeat", {x, Ints(x.rank(), 1)}},
      {"repeat_interleave.self_int", {x, 1, dim}},
      {"cat", {Arg::list({x}), dim}},
      {"flip", {x, Ints{}}},
      {"_to_copy", {x}},
      {"copy", {x, x}},
      {"slice_scatter", {x, x, dim}},
      {"view_copy", {x, Arg::list(x.sizes())}},
      {"dropout", {x, 0.0, true}},
      {"ceil", {x}},
      {"avg_pool1d", {x, Ints{1}}},
      {"upsample_nearest1d", {x, Arg::list({x.size(-1)})}},
      {"adaptive_avg_pool1d", {x, Arg::list({x.size(-1)})}}};
  const auto& [op, args] = d.one_of(calls);
  d.call(op, args);
  probe_aliasing(d);
}

// A compiler may drop a cast there and back, and with it the rounding or the wrapping round.
void cast_there_and_back(Draw& d) {
  const Value x = d.tensor();
  const Value narrow = d.call("to.dtype", {x, d.dtype()});
  d.call("sub.Tensor", {d.call("to.dtype", {narrow, x.dtype}), x});
}

}  // namespace

Weighted<Idiom> folded_idioms() {
  return {{with_constant, 6}, {call_that_does_nothing, 3}, {cast_there_and_back, 1}};
}

}  // namespace stridefuzz
