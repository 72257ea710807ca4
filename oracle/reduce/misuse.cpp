#include "oracle/reduce/reductions/reductions.h"

#include <algorithm>

#include "program/operators.h"

namespace stridefuzz {

bool keeps_given_values(const Program& candidate, const Program& original) {
  if (!has_given_values(original) || !has_custom_call(candidate)) return true;
  const auto given_in = [](const Program& program) {
    return std::ranges::count_if(program.inputs, [](const Input& x) { return !x.values.empty(); });
  };
  const auto has_original_sizes = [&](const Input& x) {
    return std::ranges::any_of(candidate.bindings, [&](const Binding& binding) {
      return std::ranges::any_of(original.inputs, [&](const Input& y) {
        return std::ranges::any_of(original.bindings, [&](const Binding& other) {
          return evaluate(x.sizes, binding) == evaluate(y.sizes, other);
        });
      });
    });
  };
  return given_in(candidate) == given_in(original) &&
         std::ranges::all_of(candidate.inputs, has_original_sizes);
}

size_t misused_operands(const Program& program, const std::vector<FactsByRole>& eager) {
  const auto have_same_sizes = [&](const std::string& left, const std::string& right) {
    return std::ranges::all_of(eager, [&](const FactsByRole& facts) {
      const auto& x = facts.at(Role::value).at(program.index_of(left));
      const auto& y = facts.at(Role::value).at(program.index_of(right));
      return x && y && x->geometry.sizes == y->geometry.sizes;
    });
  };
  size_t count = 0;
  for (auto call = program.calls.begin(); call != program.calls.end(); ++call) {
    const std::vector<std::string> operands = call->operands();
    const auto sorts_an_operand = [&](const Call& x) {
      return x.op == "aten.sort.default" && std::ranges::count(operands, x.results[0]) > 0;
    };
    if (has_trait(call->op, OpTrait::takes_sorted) &&
        std::none_of(program.calls.begin(), call, sorts_an_operand))
      ++count;
    if (!is_backward_kernel(call->op) || operands.empty()) continue;
    std::set<std::string> founded;
    for (auto forward = program.calls.begin(); forward != call; ++forward) {
      if (facts_of(call->op).counterpart != short_name(forward->op)) continue;
      for (const std::string& operand : forward->operands()) founded.insert(operand);
      founded.insert(forward->results.begin(), forward->results.end());
      if (!eager.empty() && have_same_sizes(operands[0], forward->results[0])) {
        founded.insert(operands[0]);
      }
    }
    count += std::ranges::count_if(operands, [&](const auto& x) { return !founded.contains(x); });
  }
  return count;
}

}  // namespace stridefuzz
