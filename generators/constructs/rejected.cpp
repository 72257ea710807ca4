#include "generators/constructs/constructs.h"
#include "generators/schemas.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr int kRejectionTries = 12;

// The mistakes that users make: a dtype or a size that does not match, or an index or a dimension
// that is out of range.
Arg mistaken(Draw& d, const Arg& arg) {
  if (arg.kind == Arg::Kind::integer) return arg.integer + d.one_of({7, -7});
  if (arg.kind == Arg::Kind::real) return -1 - arg.real;
  const std::vector<Input>& inputs = d.draft().program().inputs;
  const auto found = std::ranges::find(inputs, arg.text, &Input::name);
  if (arg.kind != Arg::Kind::tensor || found == inputs.end()) throw DeadEnd();
  Input other{.dtype = found->dtype, .sizes = found->sizes};
  if (found->below) {
    other.among = {-1};
  } else if (other.sizes.empty() || d.chance(70)) {
    other.dtype = other.dtype == DType::float64 ? DType::float32 : DType::float64;
  } else {
    other.sizes.back() = int64_t{7};
  }
  return d.add_input(other);
}

}  // namespace

std::optional<Program> with_rejected_call(Draw& d, Caller& caller) {
  std::optional<Program> program;
  d.draft().build_on_extremes();  // Or a NaN would pass for a rejection.
  for (int i = 0; i < kRejectionTries && !program; ++i) {
    d.attempt([&] {
      const OpDef& op = caller.any_op();
      const Schema* schema = schema_of(op.name);
      // Any other may trust its arguments, and corrupt memory.
      if (schema == nullptr || !schema->obstacle.empty() || may_write({.op = op.name}) ||
          (op.traits & (kFixedOperands | kTameOperands)) != 0)
        throw DeadEnd();
      Call call{
          .results = {"rejected"}, .op = op.name, .args = op.draw(d), .marks = {.rejected = true}};
      const Draft::Checkpoint before = d.draft().checkpoint();
      d.call(call.op, call.args);
      if (d.draft().program().calls.back().unpacks) throw DeadEnd();
      d.draft().go_back_to(before);
      Arg& arg = call.args[d.between(0, std::ssize(call.args) - 1)];
      arg = mistaken(d, arg);
      if (d.draft().add_call(call)) throw DeadEnd();
      program = d.draft().program();
      program->calls.push_back(call);
      program->outputs = {{call.results[0]}};
      drop_backward(*program);
    });
  }
  return program ? std::optional(tidied(*program)) : std::nullopt;
}

}  // namespace stridefuzz
