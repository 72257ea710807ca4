#include "generators/constructs/constructs.h"
#include "program/regions.h"

namespace stridefuzz {
namespace {

Value dropout(Draw& d, const Value& x, const Marks& marks) {
  const char* op = x.rank() >= 2 && d.chance(25)
                       ? "feature_dropout"
                       : d.one_of({"dropout", "dropout", "native_dropout"});
  const double rate = d.one_of({0.5, 0.25});
  d.mark_next(marks);
  return d.call(op, {x, rate, true});
}

// Checkpointing draws the mask again for the backward.
Value dropout_perhaps_recomputed(Draw& d, const Value& x, const Marks& marks) {
  if (!d.chance(40)) return dropout(d, x, marks);
  d.mark_next(marks);
  const Value inner = d.call(op_of({RegionKind::checkpoint, Delimiter::Part::begin}), {x});
  const Value result = d.call("sin", {dropout(d, inner, {})});
  return d.call(op_of({RegionKind::checkpoint, Delimiter::Part::end}), {result});
}

void add_seeded_call(Draw& d, const Value& x) {
  const auto seeded = [&](const char* op, Args args) {
    d.mark_next({.seeded = true});
    d.call(op, std::move(args));
  };
  switch (d.between(0, 5)) {
    case 0: return seeded("bernoulli.p", {x, 0.3});
    case 1: return seeded("rrelu", {x, 0.1, 0.4, true});
    case 2: return seeded("alpha_dropout", {x, 0.3, true});
    case 3: return seeded("normal.Tensor_float", {x, 2.0});
    default: dropout_perhaps_recomputed(d, x, {.seeded = true});
  }
}

}  // namespace

void add_random(Draw& d) {
  const Value x = d.tensor({.min_rank = 1, .floating = true, .non_empty = true});
  if (d.draft().is_in_block()) throw DeadEnd();
  if (!x.requires_grad || d.flag()) return add_seeded_call(d, x);
  // With the compiler's own random numbers. Only what was dropped is kept, so the result is zero,
  // and so is its gradient if the backward has the forward's mask.
  const Value input = d.new_input(x.shape, DType::float32, /*positive=*/true);
  const Draft::Checkpoint before = d.draft().checkpoint();
  const Value y = dropout_perhaps_recomputed(d, input, {});
  const Value is_kept = d.call("ne.Scalar", {y, 0});
  d.draft().hide_since(before);
  d.call("masked_fill.Scalar", {y, is_kept, 0});
}

}  // namespace stridefuzz
