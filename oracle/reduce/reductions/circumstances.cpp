#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {
namespace {

// For all inputs at once, and then for each.
template <typename Change>
void add_changed_inputs(Candidates& candidates, const Program& program, const Change& change) {
  std::ranges::for_each(candidates.emplace_back(program).inputs, change);
  for (size_t index = 0; index < program.inputs.size(); ++index)
    change(candidates.emplace_back(program).inputs[index]);
}

// Any special value that is left in a repro is then one that the bug needs.
void add_fewer_values(Candidates& candidates, const Program& program) {
  add_changed_inputs(candidates, program, [](Input& x) { x.among.clear(); });
  for (size_t index = 0; index < program.inputs.size(); ++index) {
    const Args& among = program.inputs[index].among;
    if (among.size() < 2) continue;
    const auto middle = among.begin() + std::ssize(among) / 2;
    candidates.emplace_back(program).inputs[index].among = {among.begin(), middle};
    candidates.emplace_back(program).inputs[index].among = {middle, among.end()};
  }
}

}  // namespace

// All that goes into an id: marks on calls, what kind of thing each input is, dtypes and layouts.
Candidates drop_circumstances(const Hit& hit) {
  const Program& program = hit.program;
  Candidates candidates;
  for (const auto& mark : kMarks) {
    if (!has_mark(program, mark.second)) continue;
    for (Call& call : candidates.emplace_back(program).calls) call.marks.*mark.second = false;
    for (size_t index = 0; index < program.calls.size(); ++index) {
      if (program.calls[index].marks.*mark.second) {
        candidates.emplace_back(program).calls[index].marks.*mark.second = false;
      }
    }
  }
  for (const auto flag : {&Input::conj, &Input::neg, &Input::subclass, &Input::wrapper})
    add_changed_inputs(candidates, program, [&](Input& x) { x.*flag = false; });
  add_changed_inputs(candidates, program, [](Input& x) { x.shares.clear(); });
  add_changed_inputs(candidates, program, [](Input& x) { x.at_first.reset(); });
  add_fewer_values(candidates, program);
  if (is_metadata(hit.cause.kind)) return candidates;
  std::ranges::move(to_float32(program), std::back_inserter(candidates));
  if (hit.cause.op) {
    Program& plain = candidates.emplace_back(program);
    for (Input& input : plain.inputs) {
      if (input.shares.empty() && !input.distinct) input.layout = Arrangement{};
    }
    for (Output& output : plain.outputs) {
      if (output.tangent) output.tangent.emplace();
    }
  }
  return candidates;
}

}  // namespace stridefuzz
