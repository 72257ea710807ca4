#include "generators/generate.h"

#include <algorithm>

#include "generators/op_table.h"

namespace stridefuzz {
namespace {

constexpr int kDrawsPerOp = 4;  // Or fussy operators would be rarer than their weight says.
constexpr int kOpsPerCall = 8;
constexpr int kAttemptsPerProgram = 8;

using Menu = Weighted<std::vector<const OpDef*>>;

Menu menu_of(const Policy& policy) {
  Menu menu;
  const auto offer = [&](const Family& family) {
    std::vector<const OpDef*> members;
    for (const OpDef& op : family.ops) {
      if (policy.ops.empty() || std::ranges::count(policy.ops, op.name) > 0) members.push_back(&op);
    }
    const auto weight = policy.ops.empty() ? family.weight : static_cast<int>(members.size());
    if (weight > 0) menu.emplace_back(members, weight);
  };
  for (const Family& family : compute_families()) offer(family);
  offer(views());
  return menu;
}

void add_call(Draw& d, const Menu& menu, bool is_view) {
  for (int i = 0; i < kOpsPerCall; ++i) {
    const OpDef& op = is_view ? d.one_of(views().ops) : *d.one_of(d.weighted(menu));
    for (int j = 0; j < kDrawsPerOp; ++j) {
      if (d.try_call(op.name, op.draw(d))) return;
    }
  }
}

// Every call is kept alive by its main result, and some values are returned besides.
std::vector<Output> draw_outputs(Draw& d) {
  const std::set<std::string> used = d.program().used_names();
  std::vector<Output> outputs;
  for (const Call& call : d.program().calls) {
    bool alive = std::ranges::any_of(call.results, [&](const auto& r) { return used.contains(r); });
    for (const std::string& result : call.results) {
      const auto value = std::ranges::find(d.values(), result, &Value::name);
      if (value == d.values().end() || (alive && !d.chance(12))) continue;
      alive = true;
      outputs.push_back({result});
      if (value->requires_grad) outputs.back().tangent = d.arrangement(value->rank());
    }
  }
  return outputs;
}

Program draw_program(Choices& choices, Evaluator& evaluator, const Policy& policy) {
  Draw d(choices, evaluator, policy);
  const Menu menu = menu_of(policy);
  const int most = d.chance(policy.long_program_percent)
                       ? policy.max_calls
                       : std::min(policy.usual_max_calls, policy.max_calls);
  for (int64_t left = d.between(policy.min_calls, most); left > 0; --left) {
    add_call(d, menu, d.chance(policy.view_percent));
  }
  // Choices that have run dry may repeat one refused call. Any tensor takes this one.
  if (d.program().calls.empty()) d.try_call("aten.unsqueeze.default", {d.tensor(), 0});

  Program program = d.program();
  program.outputs = draw_outputs(d);
  if (!program.has_backward() || !evaluator.backward_runs(program)) {
    for (Output& output : program.outputs) output.tangent.reset();
    for (Input& input : program.inputs) input.requires_grad = false;
  }
  return tidied(program);
}

}  // namespace

Program generate(Choices& choices, Evaluator& evaluator, const Policy& policy) {
  Program program = draw_program(choices, evaluator, policy);
  // Without a symbol, a second binding would test nothing.
  for (int i = 1; i < kAttemptsPerProgram && program.bindings[0].empty(); ++i) {
    program = draw_program(choices, evaluator, policy);
  }
  return program;
}

}  // namespace stridefuzz
