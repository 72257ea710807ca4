#include <algorithm>

#include "oracle/blame/stand_in.h"
#include "oracle/reduce/reductions/reductions.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr const char* kPlainView = "aten.alias.default";
constexpr const char* kPlainCompute = "aten.mul.Tensor";
constexpr const char* kPlainUpdate = "aten.mul_.Tensor";
constexpr const char* kPlainOut = "aten.mul.out";
constexpr const char* kPlainFill = "aten.fill_.Scalar";  // It may write an element twice.
constexpr const char* kPlainJoin = "aten.add_.Tensor";   // It saves nothing for its backward.

// A plain call keeps its operand's sizes, so in place of one that changes them it needs a new
// input.
std::optional<Program> on_stand_in(const Hit& hit, size_t index) {
  if (hit.eager.empty()) return std::nullopt;
  const Call& call = hit.program.calls[index];
  const std::set<std::string> used = hit.program.used_names();
  const auto is_used = [&](const std::string& name) { return used.contains(name); };
  const bool is_output = std::ranges::any_of(hit.program.outputs, [&](const Output& x) {
    return std::ranges::count(call.results, x.name) > 0;
  });
  if (is_output || std::ranges::count_if(call.results, is_used) != 1) return std::nullopt;
  const std::string result = *std::ranges::find_if(call.results, is_used);
  const auto& values = hit.eager[hit.binding].at(Role::value);
  const size_t place = hit.program.index_of(result);
  const auto& operand = values.at(hit.program.index_of(call.operands()[0]));
  if (!operand || !values.at(place) || operand->geometry.sizes == values.at(place)->geometry.sizes)
    return std::nullopt;
  Program program = hit.program;
  const auto input = stand_in(program, result + "_source", hit.eager, place, Fidelity::arrangement);
  if (!input) return std::nullopt;
  program.inputs.push_back(*input);
  program.calls[index] = {
      {result}, kPlainCompute, {Arg::tensor(input->name), 3}, false, call.marks};
  return program;
}

}  // namespace

bool is_plain(const Call& call) {
  if (call.op == kPlainOut) return call.operands().size() == 2;
  return call.operands().size() == 1 && (call.op == kPlainView || call.op == kPlainCompute ||
                                         call.op == kPlainUpdate || call.op == kPlainFill);
}

bool only_brings_a_gradient(const Call& call, const Program& program) {
  if (call.op != kPlainJoin || call.args.size() != 2 || call.operands().size() != 2) return false;
  const auto source = std::ranges::find(program.inputs, call.operands()[1], &Input::name);
  return source != program.inputs.end() && source->requires_grad && source->sizes.empty();
}

bool gives_a_view(const Hit& hit, const Call& call) {
  if (hit.eager.empty() || writes_in_place(call)) return false;
  const size_t index = hit.program.index_of(call.results[0]);
  const auto& result = hit.eager[hit.binding].at(Role::value).at(index);
  return result && result->alias != index;
}

// Where no operator is known to be to blame, those that any other would do for are ruled out.
Candidates simplify_operators(const Hit& hit) {
  Candidates candidates;
  const std::vector<Call>& calls = hit.program.calls;
  for (size_t index = 0; index < calls.size() && !hit.cause.op && !hit.keeps_operators; ++index) {
    const Call& call = calls[index];
    const std::vector<std::string> operands = call.operands();
    if (operands.empty() || is_plain(call) || is_delimiter(call)) continue;
    const auto propose = [&](const std::string& op, Args args) {
      candidates.emplace_back(hit.program).calls[index] = {
          {call.results[0]}, op, std::move(args), false, call.marks};
    };
    const Arg first = Arg::tensor(operands[0]);
    if (writes_in_place(call)) {
      const bool has_out = has_out_argument(call);
      const Arg target = has_out ? Arg::tensor(operands.back()) : first;
      if (const std::string& functional = facts_of(call.op).functional_form; !functional.empty())
        propose(functional, {call.args.begin(), call.args.end() - 1});
      propose(kPlainUpdate, {target, 3});
      propose(kPlainFill, {target, 3});
      if (has_out) propose(kPlainOut, {first, 3, call.args.back()});
      // Those cut off the other operands, and with them a gradient that the bug may need.
      if (std::ranges::any_of(hit.program.inputs, &Input::requires_grad)) {
        const std::string source = call.results[0] + "_source";
        propose(kPlainJoin, {target, Arg::tensor(source)});
        candidates.back().inputs.push_back({.name = source, .requires_grad = true});
      }
      continue;
    }
    if (gives_a_view(hit, call)) {
      propose(kPlainView, {first});
    } else {
      propose(kPlainCompute, {first, 3});
    }
    if (const std::optional<Program> other = on_stand_in(hit, index)) candidates.push_back(*other);
  }
  return candidates;
}

}  // namespace stridefuzz
