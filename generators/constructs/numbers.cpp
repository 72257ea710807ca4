#include "generators/constructs/constructs.h"

namespace stridefuzz {
namespace {

constexpr Want kWithElements{.min_rank = 1, .non_empty = true};

Value captured_call(Draw& d, std::string_view op, Args args) {
  d.mark_next({.captured = true});
  return d.call(op, std::move(args));
}

// An argument of the program that is another in each call.
Arg python_number(Draw& d, DType dtype) {
  Extent number;
  for (size_t i = 0; i < d.draft().program().bindings.size(); ++i) number.set(i, d.between(0, 7));
  return d.add_input({.dtype = dtype, .number = d.draft().size_of(number)});
}

// x.item(), of an input, since rounding could change that of a computed tensor.
Arg item(Draw& d, bool may_be_float) {
  const Input scalar = may_be_float && d.flag()
                           ? Input{.positive = true}
                           : Input{.dtype = d.one_of({DType::int64, DType::int32, DType::int16}),
                                   .among = {d.one_of({2, 1, 3, 0, -1})}};
  return captured_call(d, "_local_scalar_dense", {d.add_input(scalar)});
}

Arg symbolic_number(Draw& d, const Value& x, bool may_be_float) {
  switch (d.between(0, 4)) {
    case 0: return python_number(d, may_be_float && d.flag() ? DType::float64 : DType::int64);
    case 1: return item(d, may_be_float);
    default: {
      const auto varies = std::ranges::find(x.shape, false, &Extent::is_constant);
      return Arg::size(x.name, varies == x.shape.end() ? d.axis(x) : varies - x.shape.begin());
    }
  }
}

Arg expression(Draw& d, const Value& x, bool may_be_float) {
  Arg number = symbolic_number(d, x, may_be_float);
  for (int64_t steps = d.between(0, 2); steps > 0; --steps) {
    const Arg constant =
        may_be_float && d.chance(25) ? d.one_of({0.5, 1.5}) : d.one_of<Arg>({2, 3, -2, 4});
    switch (d.between(0, 7)) {
      case 0: number = Arg::arithmetic(d.one_of({0, 7}), "-", number); break;
      case 1: number = Arg::arithmetic(number, d.one_of({"+", "-", "*"}), constant); break;
      case 2:
      case 3: number = Arg::arithmetic(number, d.one_of({"//", "%"}), constant); break;
      case 4: number = Arg::function(d.one_of({"min", "max"}), {number, constant}); break;
      case 5: number = Arg::function("round", {number, d.one_of({-1, 0, 1})}); break;
      case 6:
        number =
            Arg::arithmetic(number, d.one_of({"+", "-", "*"}), symbolic_number(d, x, may_be_float));
        break;
      default:
        number = Arg::arithmetic(number, "/", d.one_of({2, 4}));
        if (!may_be_float || d.flag()) number = Arg::function("round", {number});
    }
  }
  return number;
}

void use_as_scalar(Draw& d, const Value& x) {
  const Arg number = expression(d, x, is_floating(x.dtype));
  if (d.chance(20)) {
    d.call("add.Tensor", {x, d.tensor(x.shape, x.dtype), Arg::keyword("alpha", number)});
  } else {
    d.call(d.one_of({"mul.Tensor", "add.Tensor", "mul.Tensor", "clamp_min", "clamp_max",
                     "full_like", "rsub.Scalar"}),
           {x, number});
  }
}

Value use_as_size(Draw& d, const Value& x) {
  const Arg size = expression(d, x, /*may_be_float=*/false);
  const int64_t dim = d.axis(x);
  switch (d.between(0, 6)) {
    case 0: return d.call("slice.Tensor", {x, dim, 0, size});
    case 1: return d.call("slice.Tensor", {x, dim, size, Arg(), d.between(1, 2)});
    case 2:
      return d.call("arange.start_step", {d.between(0, 1), size, d.between(1, 2), x.device()});
    case 3: return d.call("new_ones", {x, Arg::list({size, 2})});
    case 4: return d.call("roll", {x, Arg::list({size}), Ints{dim}});
    case 5: return d.call("constant_pad_nd", {x, Arg::list({size, 1})});
    default: return d.call("select.int", {x, dim, size});
  }
}

// Of inputs, since rounding could change the number of a computed tensor's elements that are taken.
Value with_data_dependent_size(Draw& d, const Value& x) {
  const auto integers = [&](const Shape& shape) { return d.new_indices(shape, 3); };
  switch (d.between(0, 5)) {
    case 0:
    case 1:
      return captured_call(d, "nonzero",
                           {d.new_constant(x.shape, d.flag() ? DType::boolean : DType::int32)});
    case 2: return captured_call(d, "masked_select", {x, d.new_constant(x.shape, DType::boolean)});
    case 3:
      return captured_call(d, "index.Tensor",
                           {x, Arg::list({d.new_constant({x.extent(0)}, DType::boolean)})});
    case 4:
      return captured_call(d, d.one_of({"_unique2", "unique_consecutive"}), {integers(x.shape)});
    default:
      return captured_call(d, "repeat_interleave.self_Tensor", {x, integers({x.extent(0)}), 0});
  }
}

// These take any size in the first dimension, so they run on other data too.
Value use_of_any_size(Draw& d, const Value& y) {
  const Arg rows = Arg::size(y.name, 0);
  switch (d.between(0, 9)) {
    case 0:
    case 1:
      return d.call("slice.Tensor",
                    {y, 0, d.one_of({0, 1, -2}), d.one_of<Arg>({-1, Arg(), 2, -2})});
    case 2: return d.call("cat", {Arg::list({y, y})});
    case 3: return d.call("sum.dim_IntList", {y, Ints{0}, true});
    case 4: return d.call(d.one_of({"cumsum", "unsqueeze"}), {y, 0});
    case 5: return d.call("flip", {y, Ints{0}});
    case 6:
      return d.call("arange.start_step",
                    {0, Arg::arithmetic(rows, "+", d.between(0, 2)), 1, y.device()});
    case 7: return d.call("mul.Tensor", {y, rows});
    case 8: return d.call("constant_pad_nd", {y, Ints{1, 2}});
    default: return d.call("clone", {d.call("transpose.int", {y, 0, -1})});
  }
}

}  // namespace

void add_numbers(Draw& d) {
  const Value x = d.tensor(kWithElements);
  const int64_t way = d.between(0, 3);
  if (way < 2) return use_as_scalar(d, x);
  const Draft::Checkpoint before = d.draft().checkpoint();
  Value y = way == 2 ? use_as_size(d, x) : with_data_dependent_size(d, x);
  for (int64_t uses = d.between(1, 2); uses > 0 && y.rank() > 0; --uses) y = use_of_any_size(d, y);
  // With other data these have other sizes, which a later call's arguments might not fit.
  if (way == 3) d.draft().retire_since(before);
}

}  // namespace stridefuzz
