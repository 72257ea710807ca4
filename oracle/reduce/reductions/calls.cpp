#include <algorithm>
#include <span>

#include "oracle/blame/stand_in.h"
#include "oracle/reduce/reductions/reductions.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

// Returns the value, with a tangent like the gradient that reached it.
void add_output(Program& program, const Hit& hit, const std::string& name) {
  if (std::ranges::count(program.outputs, name, &Output::name) > 0) return;
  Output output{name};
  if (!hit.eager.empty()) {
    const FactsByRole& eager = hit.eager[hit.binding];
    const size_t index = hit.program.index_of(name);
    if (!eager.at(Role::value)[index]) return;
    if (eager.contains(Role::gradient) && eager.at(Role::gradient)[index]) {
      output.tangent = approximate(eager.at(Role::gradient)[index]->geometry);
    }
  }
  program.outputs.push_back(output);
}

// Replaces what `removed` computed, and the program still needs, by inputs that look the same.
void add_stand_ins(Candidates& candidates, const Program& program, const Hit& hit,
                   const std::vector<Call>& removed) {
  const std::set<std::string> used = program.used_names();
  for (const Fidelity fidelity : {Fidelity::arrangement, Fidelity::strides}) {
    Program candidate = program;
    for (const Call& call : removed) {
      for (const std::string& name : call.results) {
        if (!used.contains(name)) continue;
        const size_t index = hit.program.index_of(name);
        const auto input = stand_in(candidate, name, hit.eager, index, fidelity);
        if (input) candidate.inputs.push_back(*input);
      }
    }
    candidates.push_back(without_dead_calls(candidate));
  }
}

}  // namespace

Program without_dead_calls(Program program) {
  std::set<std::string> needed;
  for (const Output& output : program.outputs) needed.insert(output.name);
  for (size_t index = program.calls.size(); index-- > 0;) {
    const Call& call = program.calls[index];
    // What an operator that is not ATen's does to its operands, its name does not tell.
    if (writes_in_place(call) || is_custom(call) || is_delimiter(call) ||
        std::ranges::any_of(call.results,
                            [&](const auto& name) { return needed.contains(name); })) {
      for_each_arg(call.args, [&](const Arg& arg) {
        if (arg.names_a_value()) needed.insert(arg.text);
      });
    } else {
      program.calls.erase(program.calls.begin() + static_cast<ptrdiff_t>(index));
    }
  }
  return program;
}

Candidates window_of(const Hit& hit, size_t begin, size_t end) {
  const std::vector<Call>& calls = hit.program.calls;
  const auto at = [&](size_t index) { return calls.begin() + static_cast<ptrdiff_t>(index); };
  Program rest = hit.program;
  rest.calls.assign(at(end), calls.end());
  const std::set<std::string> used_later = rest.used_names();
  Program window = hit.program;
  window.calls.assign(at(begin), at(end));
  window.outputs.clear();
  for (const Call& call : std::span(at(begin), at(end))) {
    for (const std::string& result : call.results) {
      if (used_later.contains(result)) add_output(window, hit, result);
    }
  }
  Candidates candidates;
  add_stand_ins(candidates, window, hit, {calls.begin(), at(begin)});
  return candidates;
}

// A model has too many calls to try them one by one.
Candidates keep_a_part(const Hit& hit) {
  constexpr size_t kLeastCalls = 16;
  const size_t count = hit.program.calls.size();
  Candidates candidates;
  if (count < kLeastCalls || hit.call) return candidates;
  using Quarters = std::pair<size_t, size_t>;
  for (const auto& [from, to] : {Quarters{0, 2}, {2, 4}, {1, 3}, {0, 3}, {1, 4}}) {
    candidates.push_back(window_of(hit, count * from / 4, count * to / 4).back());
    if (hit.phase == Phase::forward) drop_backward(candidates.back());
  }
  return candidates;
}

// Each call or region alone, on operands like eager's. The first that keeps the cause is the one to
// blame.
Candidates isolate_call(const Hit& hit) {
  Candidates candidates;
  const std::vector<Call>& calls = hit.program.calls;
  const std::vector<Region> regions = regions_of(hit.program);
  for (size_t index = 0; index < calls.size() && calls.size() > 1; ++index) {
    if (hit.call && hit.call != index) continue;
    const auto region = std::ranges::find(regions, index, &Region::begin);
    const size_t last = region == regions.end() ? index : region->end();
    Program alone = hit.program;
    alone.calls.assign(calls.begin() + static_cast<ptrdiff_t>(index),
                       calls.begin() + static_cast<ptrdiff_t>(last) + 1);
    alone.outputs.clear();
    for (const std::string& result : calls[last].results) add_output(alone, hit, result);
    add_stand_ins(candidates, alone, hit,
                  {calls.begin(), calls.begin() + static_cast<ptrdiff_t>(index)});
  }
  return candidates;
}

Candidates drop_calls(const Hit& hit) {
  Candidates candidates{without_dead_calls(hit.program)};
  for (size_t index = hit.program.calls.size(); index-- > 0;) {
    const Call& call = hit.program.calls[index];
    if (is_delimiter(call)) continue;
    const std::vector<std::string> operands = call.operands();
    Program rest = hit.program;
    rest.calls.erase(rest.calls.begin() + static_cast<ptrdiff_t>(index));

    // Stop before it: its operands are returned in place of its results.
    Program shorter = rest;
    std::erase_if(shorter.outputs, [&](const Output& out) {
      return std::ranges::count(call.results, out.name) > 0;
    });
    for (const std::string& operand : operands) {
      if (hit.program.index_of(operand) >= rest.inputs.size()) {
        add_output(shorter, hit, operand);
      }
    }
    candidates.push_back(shorter);

    // Start after it.
    add_stand_ins(candidates, rest, hit, {call});

    // Go around it.
    if (!operands.empty()) {
      replace_uses(rest, call.results[0], operands[0]);
      candidates.push_back(without_dead_calls(rest));
    }
  }
  return candidates;
}

}  // namespace stridefuzz
