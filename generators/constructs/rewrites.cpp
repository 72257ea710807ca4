#include "generators/boundaries.h"
#include "generators/constructs/constructs.h"
#include "generators/constructs/idioms.h"
#include "generators/ops/families.h"
#include "program/operators.h"

// What a compiler simplifies without looking at any value.
namespace stridefuzz {
namespace {

// No divisor can be zero.
Value integer_step(Draw& d, const Value& x, const Value& other) {
  const int64_t number = d.one_of({2, 3, -2, -3, 4, 5, -1, 1});
  switch (d.between(0, 9)) {
    case 0: return d.call(d.one_of({"neg", "abs", "square", "sign"}), {x});
    case 1: return d.call(d.one_of({"clamp_min", "clamp_max"}), {x, number});
    case 2:
    case 3:
      return d.call(d.one_of({"add.Tensor", "sub.Tensor", "mul.Tensor", "maximum", "minimum"}),
                    {x, other});
    case 4: {
      const char* test =
          d.one_of({"lt.Scalar", "ge.Scalar", "eq.Scalar", "gt.Scalar", "le.Scalar"});
      return d.call("where.self", {d.call(test, {x, d.between(-2, 4)}), x, other});
    }
    case 5: return d.call(d.one_of({"add.Scalar", "mul.Scalar", "rsub.Scalar"}), {x, number});
    case 6:
    case 7: return d.call(d.one_of({"remainder.Scalar", "fmod.Scalar"}), {x, number});
    default: {
      const Arg mode = Arg::string(d.one_of({"floor", "trunc"}));
      return d.call("div.Scalar_mode", {x, number, Arg::keyword("rounding_mode", mode)});
    }
  }
}

// Inductor turns arithmetic on a range into index expressions, and bounds those.
void index_arithmetic(Draw& d) {
  const Value x = d.tensor({.min_rank = 1, .non_empty = true});
  const int64_t dim = d.between(0, x.rank() - 1);
  Value steps = d.call("arange.start_step", {0, x.size(dim), 1, x.device()});
  if (d.chance(60)) steps = d.call("sub.Scalar", {steps, d.flag() ? x.size(dim) : d.between(1, 5)});
  Value other = steps;
  if (d.chance(35)) {
    const Value more =
        d.call("arange.start_step", {d.between(-3, 1), 4, d.between(1, 2), x.device()});
    other = d.call("unsqueeze", {more, 1});
  }
  for (int64_t left = d.between(2, 4); left > 0; --left) {
    const Value next = integer_step(d, steps, other);
    if (d.chance(30)) other = steps;
    steps = next;
  }
  if (d.chance(40)) return;
  Args indices(dim);
  indices.push_back(d.call(d.one_of({"remainder.Scalar", "fmod.Scalar"}), {steps, x.size(dim)}));
  d.call("index.Tensor", {x, Arg::list(indices)});
}

// The last call that can be made again with other arguments.
Call last_free_call(Draw& d) {
  const std::vector<Call>& calls = d.draft().program().calls;
  if (calls.empty()) throw DeadEnd();
  const Call& call = calls.back();
  if (schema_of(call.op) == nullptr || may_write(call) || gives_arbitrary_values(call.op) ||
      family_of(call.op).ops.empty() || is_in(FamilyKind::from_schemas, call.op) ||
      (op_named(call.op).traits & (kFixedOperands | kTameOperands)) != 0 ||
      d.draft().value_named(call.results[0]) == nullptr)
    throw DeadEnd();
  return call;
}

// A compiler computes equal calls once, and has to see that these two differ.
void nearly_the_same_call(Draw& d) {
  const Call call = last_free_call(d);
  const Args args = at_boundaries(call.args, *schema_of(call.op), d);
  if (args == call.args) throw DeadEnd();
  d.call(call.op, args);
}

// A compiler merges or cancels two calls of one operator.
void same_call_on_its_result(Draw& d) {
  const Call call = last_free_call(d);
  Args args = call.args;
  if (args.empty() || args[0].kind != Arg::Kind::tensor ||
      !d.draft().value_named(call.results[0])->usable)
    throw DeadEnd();
  args[0] = Arg::tensor(call.results[0]);
  d.call(call.op, d.flag() ? args : at_boundaries(args, *schema_of(call.op), d));
}

void folded(Draw& d) {
  static const Weighted<Idiom> kIdioms = folded_idioms();
  d.weighted(kIdioms)(d);
}

}  // namespace

void add_rewritable(Draw& d) {
  static const Weighted<Idiom> kIdioms{
      {index_arithmetic, 3}, {nearly_the_same_call, 4}, {same_call_on_its_result, 5}, {folded, 3}};
  d.weighted(kIdioms)(d);
}

}  // namespace stridefuzz
