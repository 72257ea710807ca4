#include "generators/caller.h"

#include <algorithm>

#include "generators/arguments.h"
#include "generators/boundaries.h"
#include "generators/constructs/constructs.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr int kDrawsPerOp = 4;  // Or fussy operators would be rarer than their weight says.
constexpr int kDrawsFromSchema = 24;
constexpr int kOpsPerCall = 8;

bool is_drawn_from_schema(const std::string& op) {
  return is_in(FamilyKind::from_schemas, op) || is_in(FamilyKind::custom, op);
}

// A result with arbitrary elements is overwritten at once, and one that is no plain tensor is put
// to use.
void follow_up(Draw& d, const std::string& op, const Value& result) {
  const std::vector<std::string> operands = d.draft().program().calls.back().operands();
  if (has_trait(op, OpTrait::returns_nothing)) {
    // What a custom operator writes to an input is compared in any case.
    d.call("clone", {Arg::tensor(operands.at(0))});
  } else if (is_in(FamilyKind::from_schemas, op) && d.draft().value_named(result.name) == nullptr) {
    d.call("dequantize.self", {result});
  } else if (gives_arbitrary_values(op)) {
    if (d.flag()) {
      d.call("copy_", {result, d.new_input(result.shape, result.dtype)});
    } else {
      d.call("fill_.Scalar", {result, 2});
    }
  } else if (d.draft().value_named(result.name) == nullptr) {
    d.call("add.Tensor", {d.tensor({.floating = true}), result});
  }
}

void call_with_drawn_arguments(Draw& d, const OpDef& op) {
  Args args = op.draw(d);
  const Schema* schema = schema_of(op.name);
  const bool has_entry = !is_drawn_from_schema(op.name);
  if (schema != nullptr && has_entry && (op.traits & kFixedOperands) == 0) {
    if (d.sometimes(d.variety().arguments)) args = varied(std::move(args), *schema, d);
    if (!is_backward_kernel(op.name) && d.sometimes(d.variety().boundaries))
      args = at_boundaries(std::move(args), *schema, d);
  }
  if (!has_entry && schema->is_random) {
    if (d.draft().is_in_block()) throw DeadEnd();
    d.mark_next({.seeded = true});
  }
  follow_up(d, op.name, d.call(op.name, std::move(args)));
}

void read_views(Draw& d) {
  const std::set<std::string> used = d.draft().program().used_names();
  for (const Call& call : std::vector(d.draft().program().calls)) {
    for (const std::string& result : call.results) {
      const Value* view =
          has_trait(call.op, OpTrait::view) ? d.draft().value_named(result) : nullptr;
      if (view != nullptr && view->usable && !used.contains(result))
        d.attempt([&] { d.call("mul.Scalar", {Arg::tensor(result), 2}); });
    }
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
      if (value == nullptr || value->is_hidden ||
          (alive && (value->is_extreme || !d.chance(policy.extra_output_percent))))
        continue;
      alive = true;
      outputs.push_back({result});
      if (!value->requires_grad || (has_tangent && !policy.calls_each_op && d.chance(15))) continue;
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
  offer(custom_family(), policy);
  offer(views(), policy);
  for (const OpDef& op : views().ops) {
    if (allows(policy, op)) views_.push_back(&op);
  }
}

void Caller::add_call() {
  const bool is_view = (d_.chance(view_percent_) && !views_.empty()) || menu_.empty();
  if (is_view && views_.empty()) return;
  for (int i = 0; i < kOpsPerCall; ++i) {
    if (add_call(*d_.one_of(is_view ? views_ : d_.weighted(menu_)))) return;
  }
}

bool Caller::add_call(const OpDef& op) {
  const bool guesses = is_drawn_from_schema(op.name) || d_.variety().boundaries > 0;
  const int draws = guesses ? kDrawsFromSchema : kDrawsPerOp;
  for (int i = 0; i < draws; ++i) {
    if (!d_.attempt([&] { call_with_drawn_arguments(d_, op); })) continue;
    if (d_.sometimes(d_.variety().probes) &&
        (d_.flag() || !d_.attempt([&] { probe_write_back(d_); })))
      d_.attempt([&] { probe_aliasing(d_); });
    if (d_.sometimes(d_.variety().special_values / 4)) d_.attempt([&] { probe_sign_of_zero(d_); });
    return true;
  }
  return false;
}

const OpDef& Caller::any_op() {
  if (menu_.empty() && views_.empty()) return views().ops[0];  // The draft will refuse it.
  return *d_.one_of(menu_.empty() ? views_ : d_.weighted(menu_));
}

void Caller::add_step() {
  const Variety& variety = d_.variety();
  const std::array<std::pair<int, std::function<void()>>, 7> constructs{
      {{variety.idioms, [&] { add_idiom(d_); }},
       {variety.loops, [&] { add_loop(d_); }},
       {variety.rewrites, [&] { add_rewritable(d_); }},
       {variety.writes, [&] { add_write_idiom(d_); }},
       {variety.numbers, [&] { add_numbers(d_); }},
       {variety.regions, [&] { add_region(d_, *this); }},
       {variety.random, [&] { add_random(d_); }}}};
  for (const auto& [percent, add] : constructs) {
    if (!d_.sometimes(percent)) continue;
    for (int i = 0; i < kDrawsPerOp; ++i) {
      if (d_.attempt(add)) return;
    }
  }
  add_call();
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
    if (old != nullptr && !old->is_given && fresh.usable && is_floating(old->dtype) &&
        old->dtype == fresh.dtype && old->shape == fresh.shape && old->positive <= fresh.positive &&
        !dice.chance(25)) {
      name = fresh.name;
    }
  }
}

Program finished(Draw& d, Evaluator& evaluator, const Policy& policy, Features* reached) {
  // Choices that have run dry may repeat one refused call. Any tensor takes this one.
  if (d.draft().program().calls.empty()) {
    const Value x = d.draft().add_input({.sizes = d.draft().sizes_of({d.extent()})});
    d.draft().add_call({.op = "aten.unsqueeze.default", .args = {x, 0}});
  }
  if (policy.reads_views) read_views(d);
  Program program = d.draft().program();
  program.outputs = draw_outputs(d, policy);
  if (program.outputs.empty()) program.outputs = {{program.inputs.back().name}};
  if (!program.has_backward() || !evaluator.backward_runs(program)) drop_backward(program);
  if (d.sometimes(policy.variety.other_first_call)) prepend_other_call(program, d);
  if (d.sometimes(policy.variety.subclasses)) make_inputs_subclasses(program, d);
  if (reached != nullptr)
    *reached = features_of(d.draft(), program.has_backward(), policy.first_op);
  return tidied(program);
}

}  // namespace stridefuzz
