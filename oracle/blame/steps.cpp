#include "oracle/blame/steps.h"

#include <fmt/format.h>

#include "oracle/blame/stand_in.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

// The step with mul in place of its operator, on each two of its operands.
std::vector<Program> as_multiplications(const Run& step_run) {
  std::optional<Program> program = direct_call(step_run);
  if (!program || program->calls[0].results.size() != 1) return {};
  const Call call = program->calls[0];
  const bool has_out = has_out_argument(call);
  if (writes_in_place(call) && !has_out) return {};
  Args factors;
  for (const std::string& operand : call.operands()) factors.push_back(Arg::tensor(operand));
  if (has_out) {
    factors.pop_back();
    // A comparison's would not take a product.
    if (Input& out = program->inputs.back(); !is_differentiable(out.dtype)) {
      out.dtype = DType::float32;
      out.below.reset();
    }
  }
  if (factors.size() == 1) factors.emplace_back(3);
  std::vector<Program> products;
  for (size_t right = 1; right < factors.size(); ++right) {
    for (size_t left = 0; left < right; ++left) {
      Call& product = products.emplace_back(*program).calls[0];
      product = {call.results,
                 has_out ? "aten.mul.out" : "aten.mul.Tensor",
                 {factors[left], factors[right]}};
      if (has_out) product.args.push_back(call.args.back());
    }
  }
  return products;
}

bool resizes_out(const Run& step_run) {
  const size_t operands = step_run.eager.at(Role::input).size();
  if (!has_trait(step_run.step->op, OpTrait::has_out)) return false;
  return step_run.eager.at(Role::value).at(operands - 1)->geometry.sizes !=
         step_run.eager.at(Role::input).back()->geometry.sizes;
}

}  // namespace

Cause cause_of_step(Runner& runner, const Run& step_run, const Mismatch& mismatch,
                    const Target& target) {
  const Step& step = *step_run.step;
  Cause cause{step.op, mismatch.kind, {}, mismatch.signature};
  const std::optional<GuiltyRule> rule = rule_of(step, target);
  // One wrapper resizes the out= tensors of all rules in Python.
  if (mismatch.kind == Kind::stride && rule && rule->place && resizes_out(step_run)) {
    cause.shared = Mechanism::resize;
    return cause;
  }
  // All pointwise operators lay out their results by the same code.
  const bool may_be_general =
      has_trait(step.op, OpTrait::pointwise) && mismatch.kind == Kind::stride;
  for (const Program& plain :
       may_be_general ? as_multiplications(step_run) : std::vector<Program>()) {
    for (const Mismatch& other : find_mismatches(runner.run(plain, target), target)) {
      if (other.eager != mismatch.eager || other.traced != mismatch.traced) continue;
      cause.shared = Mechanism::pointwise;
      return cause;
    }
  }
  if (rule && rule->shared_as != step.op) cause.shared = rule->shared_as;
  cause.in_meta_kernel = rule && rule->has_rival;
  return cause;
}

std::optional<Program> direct_call(const Run& step_run) {
  const Step& step = *step_run.step;
  if (is_backward_kernel(step.op) || (step.phase == Phase::backward && is_custom({.op = step.op})))
    return std::nullopt;

  Program program;
  if (!add_operand_stand_ins(program, {step_run.eager}, step_run.eager.at(Role::input).size(),
                             observes_layout(step.op))) {
    return std::nullopt;
  }
  const auto& results = step_run.eager.at(Role::output);
  Call call{.unpacks = results.size() > 1};
  for (const auto& result : results) {
    call.results.push_back(fmt::format("v{}", call.results.size()));
    if (result) program.outputs.push_back({call.results.back()});
  }
  try {
    return parse_program(fmt::format("{}{} = {}({})\n", to_text(program), results_text(call),
                                     step.op, step.arguments));
  } catch (const ParseError&) {
    return std::nullopt;  // An argument that programs cannot spell.
  }
}

}  // namespace stridefuzz
