#include "oracle/reduce/exclude.h"

#include <algorithm>

#include "oracle/blame/stand_in.h"
#include "program/operators.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

bool mentions_any(const Call& call, const std::set<std::string>& names) {
  bool mentions = false;
  for_each_arg(call.args, [&](const Arg& arg) {
    mentions = mentions || (arg.names_a_value() && names.contains(arg.text));
  });
  return mentions;
}

// Returns each result that has lost its last use.
void keep_alive(Program& rest, const Program& whole, const FactsByRole& eager) {
  const std::set<std::string> used = rest.used_names();
  for (const Call& call : rest.calls) {
    const auto& facts = eager.at(Role::value)[whole.index_of(call.results[0])];
    if (!facts ||
        std::ranges::any_of(call.results, [&](const auto& x) { return used.contains(x); }))
      continue;
    rest.outputs.push_back({call.results[0]});
    if (facts->requires_grad && whole.has_backward()) rest.outputs.back().tangent.emplace();
  }
}

Program cut(const Program& program, const std::set<size_t>& guilty,
            const std::vector<FactsByRole>& eager) {
  Program rest = program;
  rest.calls.clear();
  std::set<std::string> removed;
  std::set<std::string> lost;  // Those with nothing in their place.
  for (size_t index = 0; index < program.calls.size(); ++index) {
    const Call& call = program.calls[index];
    // A backward kernel is sound only on the results of its forward call.
    const bool is_unfounded = is_backward_kernel(call.op) && !removed.empty();
    const bool is_left_unfilled = gives_arbitrary_values(call.op) && guilty.contains(index + 1);
    if (!guilty.contains(index) && !is_unfounded && !is_left_unfilled &&
        !mentions_any(call, lost)) {
      rest.calls.push_back(call);
      continue;
    }
    for (const std::string& name : call.results) {
      removed.insert(name);
      auto input = stand_in(rest, name, eager, program.index_of(name), Fidelity::arrangement);
      // Random integers would not be the indices that later calls count on.
      if (input && is_differentiable(input->dtype)) {
        rest.inputs.push_back(*input);
      } else {
        lost.insert(name);
      }
    }
  }
  std::erase_if(rest.outputs, [&](const Output& y) { return removed.contains(y.name); });
  keep_alive(rest, program, eager[0]);
  if (!rest.has_backward()) drop_backward(rest);
  return rest;
}

}  // namespace

void Exclusions::add(const Hit& hit, const Program& program) {
  if (hit.call) {
    calls.insert(*hit.call);
  } else if (hit.phase == Phase::backward) {
    backward = true;
  } else {
    // Which call it is is not known, but most such bugs are in a write.
    for (size_t index = 0; index < program.calls.size(); ++index) {
      if (may_write(program.calls[index])) calls.insert(index);
    }
  }
}

std::optional<Program> without_operators(const Program& program, const std::set<std::string>& ops) {
  Program rest = program;
  rest.calls.clear();
  std::set<std::string> lost;
  for (const Call& call : program.calls) {
    if (ops.contains(call.op) || mentions_any(call, lost)) {
      lost.insert(call.results.begin(), call.results.end());
    } else {
      rest.calls.push_back(call);
    }
  }
  if (lost.empty()) return program;
  std::erase_if(rest.outputs, [&](const Output& y) { return lost.contains(y.name); });
  if (!rest.has_backward()) drop_backward(rest);
  return rest.calls.empty() || validate(rest) ? std::nullopt : std::optional(tidied(rest));
}

std::optional<Program> without(Runner& runner, const Program& program, const Exclusions& exclusions,
                               const Target& target) {
  Program rest = program;
  if (exclusions.backward) drop_backward(rest);
  if (exclusions.calls.empty()) return rest;
  // The native pipeline has an eager of its own, and is to need no Python.
  const Target eager = target.pipeline->is_in_engine() ? target : Target::eager();
  const Verdict before = status_of(runner.run(rest, eager), eager);
  if (before.eager.size() != rest.bindings.size()) return std::nullopt;
  rest = cut(rest, exclusions.calls, before.eager);
  if (rest.calls.empty() || validate(rest)) return std::nullopt;
  rest = tidied(rest);
  const Report after = runner.run(rest, eager);
  if (after.death || status_of(after, eager).status != Verdict::Status::compared)
    return std::nullopt;
  return rest;
}

}  // namespace stridefuzz
