#include "oracle/step_cause.h"

#include <algorithm>

#include "oracle/direct_call.h"
#include "program/traits.h"

namespace stridefuzz {
namespace {

// The step with mul in place of its operator.
std::optional<Program> as_multiplication(const Run& step_run) {
  std::optional<Program> program = direct_call(step_run);
  if (!program || program->calls[0].results.size() != 1) return std::nullopt;
  Call& call = program->calls[0];
  std::vector<std::string> operands = call.operands();
  const bool has_out = has_out_argument(call);
  if (has_out) operands.pop_back();
  if (operands.empty() || operands.size() > 2 || (writes_in_place(call) && !has_out))
    return std::nullopt;
  Args args{Arg::tensor(operands[0]), operands.size() == 2 ? Arg::tensor(operands[1]) : Arg(3)};
  if (has_out) {
    args.push_back(call.args.back());
    DType& dtype = program->inputs.back().dtype;
    if (!is_differentiable(dtype))
      dtype = DType::float32;  // A comparison's would not take a product.
    program->inputs.back().below.reset();
  }
  call = {call.results, has_out ? "aten.mul.out" : "aten.mul.Tensor", args};
  return program;
}

}  // namespace

Cause cause_of_step(Runner& runner, const Run& step_run, const Mismatch& mismatch,
                    const Target& target) {
  const Step& step = *step_run.step;
  Cause cause{step.op, mismatch.kind, "", mismatch.signature};
  // All pointwise operators lay out their results by the same code.
  const bool may_be_general = step.is_pointwise && mismatch.kind == Kind::stride;
  if (const auto plain = may_be_general ? as_multiplication(step_run) : std::nullopt) {
    for (const Mismatch& other : find_mismatches(runner.run(*plain, target), target)) {
      if (other.eager != mismatch.eager || other.traced != mismatch.traced) continue;
      cause.shared_as = has_out_argument(plain->calls[0]) ? "pointwise.out" : "pointwise";
      return cause;
    }
  }
  if (step.rule && step.rule->shared_as != step.op) cause.shared_as = step.rule->shared_as;
  if (step.rule && step.rule->has_rival) cause.qualifiers = "-meta";
  return cause;
}

}  // namespace stridefuzz
