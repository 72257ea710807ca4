#include "generators/generate.h"

#include <algorithm>

#include "generators/op_table.h"

namespace stridefuzz {
namespace {

constexpr int kDrawsPerOp = 4;  // Or fussy operators would be rarer than their weight says.
constexpr int kOpsPerCall = 8;
constexpr int kAttemptsPerProgram = 16;

// A result with arbitrary elements is overwritten at once, and a number is put to use.
void follow_up(Draw& d, const std::string& op, const Value& result) {
  if (gives_arbitrary_values(op)) {
    if (d.flag()) {
      d.call("copy_", {result, d.new_input(result.shape, result.dtype)});
    } else {
      d.call("fill_.Scalar", {result, 2});
    }
  } else if (d.draft().value_named(result.name) == nullptr) {
    d.call("add.Tensor", {d.tensor({.floating = true}), result});
  }
}

// Adds calls from the operators that one program is to be made of.
class Caller {
 public:
  Caller(Draw& d, const Policy& policy) : d_(d), view_percent_(policy.view_percent) {
    // With few families, those that must meet for a bug do so far more often than with all.
    const bool is_narrow = policy.ops.empty() && d.chance(60);
    for (const Family& family : compute_families()) {
      if (!is_narrow || !d.chance(70)) offer(family, policy);
    }
    offer(views(), policy);
    for (const OpDef& op : views().ops) {
      if (allows(policy, op)) views_.push_back(&op);
    }
  }

  void add_call() {
    const bool is_view = d_.chance(view_percent_) || menu_.empty();
    for (int i = 0; i < kOpsPerCall; ++i) {
      if (add_call(*d_.one_of(is_view ? views_ : d_.weighted(menu_)))) return;
    }
  }

  bool add_call(const OpDef& op) {
    for (int i = 0; i < kDrawsPerOp; ++i) {
      if (d_.attempt([&] { follow_up(d_, op.name, d_.call(op.name, op.draw(d_))); })) return true;
    }
    return false;
  }

 private:
  void offer(const Family& family, const Policy& policy) {
    std::vector<const OpDef*> members;
    for (const OpDef& op : family.ops) {
      const bool is_chosen = policy.ops.empty() || std::ranges::count(policy.ops, op.name) > 0;
      if (is_chosen && allows(policy, op)) members.push_back(&op);
    }
    const auto weight = policy.ops.empty() ? family.weight : static_cast<int>(members.size());
    if (weight > 0 && !members.empty()) menu_.emplace_back(members, weight);
  }

  Draw& d_;
  int view_percent_;
  Weighted<std::vector<const OpDef*>> menu_;
  std::vector<const OpDef*> views_;
};

// Every call is kept alive by its main result, and some values are returned besides. Not every
// output takes part in the backward.
std::vector<Output> draw_outputs(Draw& d, const std::string& first_op) {
  const Program& program = d.draft().program();
  const std::set<std::string> used = program.used_names();
  std::vector<Output> outputs;
  bool has_tangent = false;
  for (const Call& call : program.calls) {
    bool alive = std::ranges::any_of(call.results, [&](const auto& r) { return used.contains(r); });
    alive = alive && call.op != first_op;  // A pipeline that hides its nodes is to show that one.
    for (const std::string& result : call.results) {
      const Value* value = d.draft().value_named(result);
      if (value == nullptr || (alive && !d.chance(12))) continue;
      alive = true;
      outputs.push_back({result});
      if (!value->requires_grad || (has_tangent && d.chance(15))) continue;
      outputs.back().tangent = d.arrangement(value->rank());
      has_tangent = true;
    }
  }
  return outputs;
}

Program finished(Draw& d, Evaluator& evaluator, const Policy& policy, Features* reached) {
  // Choices that have run dry may repeat one refused call. Any tensor takes this one.
  if (d.draft().program().calls.empty()) {
    d.draft().add_call({.op = "aten.unsqueeze.default", .args = {d.tensor(), 0}});
  }
  Program program = d.draft().program();
  program.outputs = draw_outputs(d, policy.first_op);
  if (!program.has_backward() || !evaluator.backward_runs(program)) drop_backward(program);
  if (reached != nullptr) *reached = features_of(d.draft(), program.has_backward());
  return tidied(program);
}

Program draw_program(Choices& choices, Evaluator& evaluator, const Policy& policy,
                     Features* reached) {
  Draw d(choices, evaluator, policy);
  Caller caller(d, policy);
  const int most = d.chance(policy.long_program_percent)
                       ? policy.max_calls
                       : std::min(policy.usual_max_calls, policy.max_calls);
  const int64_t wanted = d.between(policy.min_calls, most);
  if (!policy.first_op.empty()) caller.add_call(op_named(policy.first_op));
  for (int64_t i = 0; i < wanted && std::ssize(d.draft().program().calls) < wanted; ++i) {
    caller.add_call();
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

// Later calls take the new value in place of an earlier one like it.
void redirect(Draft& draft, Draft::Renames& renames, Dice& dice) {
  const Value& fresh = draft.values().back();
  for (auto& [old_name, name] : renames) {
    const Value* old = draft.value_named(name);
    if (old != nullptr && fresh.usable && is_floating(old->dtype) && old->dtype == fresh.dtype &&
        old->shape == fresh.shape && old->positive <= fresh.positive && !dice.chance(25)) {
      name = fresh.name;
    }
  }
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

Program mutate(const Program& parent, Choices& choices, Evaluator& evaluator, const Policy& policy,
               Features* reached) {
  Draw d(choices, evaluator, policy, parent.bindings);
  Caller caller(d, policy);
  Draft::Renames renames;
  const bool has_fixed_operands = std::ranges::any_of(parent.calls, needs_own_operands);
  for (Input input : parent.inputs) {
    const bool has_sharer = std::ranges::count(parent.inputs, input.name, &Input::shares) > 0;
    if (!has_fixed_operands && !has_sharer && input.shares.empty() && !input.distinct &&
        d.chance(50)) {
      input.layout = d.arrangement(std::ssize(input.sizes));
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
