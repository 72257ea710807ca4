#include "generators/caller.h"

#include <algorithm>

namespace stridefuzz {
namespace {

constexpr int kDrawsPerOp = 4;  // Or fussy operators would be rarer than their weight says.
constexpr int kOpsPerCall = 8;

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

// Every call is kept alive by its main result, and some values are returned besides. Not every
// output takes part in the backward.
std::vector<Output> draw_outputs(Draw& d, const Policy& policy) {
  const Program& program = d.draft().program();
  const std::set<std::string> used = program.used_names();
  std::vector<Output> outputs;
  bool has_tangent = false;
  for (const Call& call : program.calls) {
    bool alive = std::ranges::any_of(call.results, [&](const auto& r) { return used.contains(r); });
    // A pipeline that hides its nodes is to show that one.
    alive = alive && call.op != policy.first_op;
    for (const std::string& result : call.results) {
      const Value* value = d.draft().value_named(result);
      if (value == nullptr ||
          (alive && (value->is_extreme || !d.chance(policy.extra_output_percent))))
        continue;
      alive = true;
      outputs.push_back({result});
      if (!value->requires_grad || (has_tangent && d.chance(15))) continue;
      outputs.back().tangent = d.arrangement(value->rank());
      has_tangent = true;
    }
  }
  return outputs;
}

}  // namespace

Caller::Caller(Draw& d, const Policy& policy) : d_(d), view_percent_(policy.view_percent) {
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

void Caller::add_call() {
  const bool is_view = d_.chance(view_percent_) || menu_.empty();
  for (int i = 0; i < kOpsPerCall; ++i) {
    if (add_call(*d_.one_of(is_view ? views_ : d_.weighted(menu_)))) return;
  }
}

bool Caller::add_call(const OpDef& op) {
  for (int i = 0; i < kDrawsPerOp; ++i) {
    if (d_.attempt([&] { follow_up(d_, op.name, d_.call(op.name, op.draw(d_))); })) return true;
  }
  return false;
}

void Caller::offer(const Family& family, const Policy& policy) {
  std::vector<const OpDef*> members;
  for (const OpDef& op : family.ops) {
    const bool is_chosen = policy.ops.empty() || std::ranges::count(policy.ops, op.name) > 0;
    if (is_chosen && allows(policy, op)) members.push_back(&op);
  }
  const auto weight = policy.ops.empty() ? family.weight : static_cast<int>(members.size());
  if (weight > 0 && !members.empty()) menu_.emplace_back(members, weight);
}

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

Program finished(Draw& d, Evaluator& evaluator, const Policy& policy, Features* reached) {
  // Choices that have run dry may repeat one refused call. Any tensor takes this one.
  if (d.draft().program().calls.empty()) {
    d.draft().add_call({.op = "aten.unsqueeze.default", .args = {d.tensor(), 0}});
  }
  Program program = d.draft().program();
  program.outputs = draw_outputs(d, policy);
  if (!program.has_backward() || !evaluator.backward_runs(program)) drop_backward(program);
  if (reached != nullptr) *reached = features_of(d.draft(), program.has_backward());
  return tidied(program);
}

}  // namespace stridefuzz
