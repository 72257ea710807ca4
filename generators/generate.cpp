#include "generators/generate.h"

#include <algorithm>

#include "generators/blocks/blocks.h"
#include "generators/caller.h"
#include "generators/constructs/constructs.h"
#include "generators/examples.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

constexpr int kAttemptsPerProgram = 16;

Program draw_program(Choices& choices, Evaluator& evaluator, const Policy& policy,
                     Features* reached) {
  Draw d(choices, evaluator, policy);
  Caller caller(d, policy);
  if (d.sometimes(policy.variety.rejected)) {
    if (const std::optional<Program> rejected = with_rejected_call(d, caller)) {
      if (reached != nullptr) *reached = features_of(rejected->calls.back());
      return *rejected;
    }
  }
  if (d.sometimes(policy.variety.blocks)) {
    d.attempt([&] { add_blocks(d); });
    return finished(d, evaluator, policy, reached);
  }
  if (policy.calls_each_op) {
    for (const std::string& op : policy.ops) {
      if (allows(policy, op_named(op))) caller.add_call(op_named(op));
    }
    return finished(d, evaluator, policy, reached);
  }
  const int most = d.chance(policy.long_program_percent)
                       ? policy.max_calls
                       : std::min(policy.usual_max_calls, policy.max_calls);
  const int64_t wanted = d.between(policy.min_calls, most);
  if (!policy.first_op.empty()) caller.add_call(op_named(policy.first_op));
  for (int64_t i = 0; i < wanted && std::ssize(d.draft().program().calls) < wanted; ++i) {
    caller.add_step();
  }
  return finished(d, evaluator, policy, reached);
}

// Whether a call's meaning rests on its operands being just what they were drawn as.
bool needs_own_operands(const Call& call) {
  const bool is_marked =
      !family_of(call.op).ops.empty() && (op_named(call.op).traits & kFixedOperands) != 0;
  return is_marked || writes_in_place(call) || is_backward_kernel(call.op) ||
         gives_arbitrary_values(call.op);
}

}  // namespace

Program generate(Choices& choices, Evaluator& evaluator, const Policy& policy, Features* reached) {
  Program program = draw_program(choices, evaluator, policy, reached);
  // Without a symbol, a second binding would test nothing.
  for (int i = 1; i < kAttemptsPerProgram && program.bindings[0].empty(); ++i) {
    program = draw_program(choices, evaluator, policy, reached);
  }
  return program;
}

std::optional<Program> lone_call(const std::string& op, Choices& choices, Evaluator& evaluator,
                                 const Policy& policy) {
  Draw d(choices, evaluator, policy, {Binding{}});
  if (!Caller(d, policy).add_call(op_named(op))) return std::nullopt;
  return finished(d, evaluator, policy, nullptr);
}

Program mutate(const Program& parent, Choices& choices, Evaluator& evaluator, const Policy& policy,
               Features* reached) {
  Draw d(choices, evaluator, policy, parent.bindings);
  Caller caller(d, policy);
  Draft::Renames renames;
  const bool has_fixed_operands = std::ranges::any_of(parent.calls, needs_own_operands);
  std::vector<Input> inputs = parent.inputs;
  for (Input& input : inputs) {
    const bool has_sharer = std::ranges::count(parent.inputs, input.name, &Input::shares) > 0;
    if (!has_fixed_operands && !has_sharer && input.shares.empty() && !input.distinct &&
        d.chance(50)) {
      const Input before = input;
      lay_out(input, d.arrangement(std::ssize(input.sizes)));
      if (!hold_at_most(kMaxInputElements, inputs, parent.bindings)) input = before;
    }
    d.draft().adopt(input, renames);
  }
  // A long parent is cut short, or programs would only ever grow.
  const int64_t kept =
      std::min<int64_t>(std::ssize(parent.calls), d.between(1, policy.usual_max_calls));
  const int64_t inserted_before = d.between(0, 2 * kept);
  for (int64_t i = 0; i < std::ssize(parent.calls); ++i) {
    const Call& call = parent.calls[i];
    const bool is_owed = i > 0 && gives_arbitrary_values(parent.calls[i - 1].op);
    if (i >= kept && !is_owed) break;
    if (i == inserted_before && !has_fixed_operands) {
      caller.add_call();
      redirect(d.draft(), renames, d);
    }
    if (std::ssize(d.draft().program().calls) < policy.max_calls) d.draft().adopt(call, renames);
  }
  const int64_t lacking = policy.min_calls - std::ssize(d.draft().program().calls);
  for (int64_t more = std::max(lacking, d.between(1, 2)); more > 0; --more) caller.add_call();
  return finished(d, evaluator, policy, reached);
}

}  // namespace stridefuzz
