#include "oracle/reduce/culprit.h"

#include <algorithm>

#include "oracle/blame/needs.h"
#include "oracle/reduce/reductions/reductions.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

enum class Suspicion : uint8_t { plain_view, plain, plain_write, view, other, observer, custom };

Suspicion suspicion_of(const Call& call, const Specimen& minimised) {
  if (is_custom(call)) return Suspicion::custom;
  // Such a result must be written to, but its layout is the factory's.
  const bool sets_layout =
      gives_arbitrary_values(call.op) && minimised.hit.cause.kind == Kind::stride;
  if (observes_layout(call.op) || sets_layout) return Suspicion::observer;
  const bool gives_a_number =
      !minimised.eager.empty() &&
      !minimised.eager[0].at(Role::value).at(minimised.program.index_of(call.results[0]));
  if (gives_a_number) return Suspicion::plain_view;
  if (gives_a_view(minimised, call)) {
    return is_plain(call) ? Suspicion::plain_view : Suspicion::view;
  }
  if (!is_plain(call) && !only_brings_a_gradient(call, minimised.program)) return Suspicion::other;
  return writes_in_place(call) ? Suspicion::plain_write : Suspicion::plain;
}

// Minimising has tried the plainest operator in place of each, so any other is needed. Of those,
// views mostly bring a fault to light, and the last other call to run has it: in backward, the
// first of the program.
std::string likeliest_culprit(const Specimen& minimised) {
  const Program& program = minimised.program;
  const bool takes_first = minimised.hit.phase == Phase::backward;
  std::pair<Suspicion, std::string> best{Suspicion::plain_view, ""};
  for (const Call& call : program.calls) {
    const Suspicion suspicion = suspicion_of(call, minimised);
    if (best.second.empty() || suspicion > best.first ||
        (suspicion == best.first && !takes_first)) {
      best = {suspicion, call.op};
    }
  }
  // Whatever makes a write through one of two shared inputs go wrong, it is not an operator.
  const bool is_circumstantial =
      has_shared_inputs(program) ||
      (best.first <= Suspicion::plain_write && !circumstances_of(program).empty());
  return is_circumstantial ? "" : best.second;
}

// Whether a call in place gives its tensor other sizes or strides, as transpose_ does.
bool changes_geometry(const Call& call, const Specimen& minimised) {
  if (!writes_in_place(call) || is_custom(call) || minimised.eager.empty()) return false;
  const auto& values = minimised.eager[minimised.hit.binding].at(Role::value);
  const std::vector<std::string> operands = call.operands();
  const auto& before = values.at(
      minimised.program.index_of(has_out_argument(call) ? operands.back() : operands.at(0)));
  const auto& after = values.at(minimised.program.index_of(call.results[0]));
  return before && after && before->geometry != after->geometry;
}

// Faults that any operator has, if it is called in a certain way.
std::string mechanism_of(const Specimen& minimised) {
  const std::vector<Call>& calls = minimised.program.calls;
  const Kind kind = minimised.hit.cause.kind;
  const auto is_aten_write = [](const Call& x) { return writes_in_place(x) && !is_custom(x); };
  if (std::ranges::none_of(calls, is_aten_write) || minimised.hit.target.pipeline->is_in_engine())
    return "";
  for (const Call& call : calls) {
    if (changes_geometry(call, minimised)) {
      return has_out_argument(call) ? "resize" : "inplace_view";
    }
  }
  const std::optional<Mismatch>& evidence = minimised.hit.evidence;
  if (evidence && evidence->traced.find(kSavedTensorChanged) != std::string::npos) {
    return "saved_tensor";
  }
  const auto is_join = [&](const Call& x) { return only_brings_a_gradient(x, minimised.program); };
  const auto is_generic = [&](const Call& x) { return is_plain(x) || is_join(x); };
  if (std::ranges::any_of(calls, is_join) && std::ranges::all_of(calls, is_generic)) return "write";
  // No other write changes a layout in eager, so its operator does not matter.
  const bool is_layout = kind == Kind::stride || kind == Kind::offset;
  const auto is_marked = [](const Call& call) {
    return call.marks.autocast || call.marks.after_break;
  };
  return is_layout || std::ranges::any_of(calls, is_marked) ? "write" : "";
}

// A tracer turns a view into its _copy form, a backward into calls of backward kernels, and pooling
// in one dimension into pooling in two.
void name_as_traced(Cause& cause, Phase phase) {
  const std::string& counterpart = facts_of(cause.op).counterpart;
  if (counterpart.empty() || (is_backward_kernel(cause.op) && phase == Phase::backward)) return;
  cause.shared_as = counterpart;
  if (is_backward_kernel(cause.op)) cause.context += "-backward";
}

Ingredients dtype_classes_of(const Program& program) {
  Ingredients classes;
  for (const Input& input : program.inputs) classes.insert(dtype_class_of(input));
  classes.erase("");
  return classes;
}

// What tells two causes in one operator apart.
std::vector<std::string> needs_of(const Program& program, const Hit& hit) {
  std::vector<std::string> needs = circumstances_of(program);
  if (has_shared_inputs(program) && program.bindings.size() > 1) needs.emplace_back("again");
  if (is_metadata(hit.cause.kind) || is_fatal(hit.cause.kind)) return needs;
  std::ranges::copy(dtype_classes_of(program), std::back_inserter(needs));
  // Among several calls, a view could give the layout just as well as an input.
  if (!hit.cause.op.empty() && has_strided_operand(program)) needs.emplace_back("strided");
  return needs;
}

}  // namespace

Cause settled_cause(const Specimen& minimised) {
  Cause cause = minimised.hit.cause;
  const Program& program = minimised.program;
  if (is_settled_at_once(cause)) return cause;
  for (const std::string& need : needs_of(program, minimised.hit)) cause.qualifiers += "-" + need;
  if (!cause.op.empty()) return cause;
  cause.op = likeliest_culprit(minimised);
  if (cause.op.empty()) return cause;
  cause.shared_as = mechanism_of(minimised);
  if (!cause.shared_as.empty() && is_metadata(cause.kind)) cause.qualifiers.clear();
  if (cause.shared_as.empty()) {
    name_as_traced(cause, minimised.hit.phase);
  }
  return cause;
}

Ingredients ingredients_of(const Program& program) {
  Ingredients found = dtype_classes_of(program);
  for (const std::string& circumstance : circumstances_of(program)) found.insert(circumstance);
  if (has_strided_operand(program)) found.insert("strided");
  if (program.has_backward()) found.insert("backward");
  if (program.bindings.size() > 1) found.insert("again");
  for (const Call& call : program.calls) {
    found.insert(call.op);
    if (writes_in_place(call)) found.insert("write");
  }
  return found;
}

Ingredients essential_to(const Specimen& minimised) {
  const Program& program = minimised.program;
  const std::vector<std::string> needs = needs_of(program, minimised.hit);
  Ingredients found(needs.begin(), needs.end());
  if (!minimised.hit.cause.op.empty()) return found;
  if (minimised.hit.phase == Phase::backward) found.insert("backward");
  const bool is_all_plain =
      circumstances_of(program).empty() && std::ranges::all_of(program.calls, is_plain);
  for (const Call& call : program.calls) {
    if (!is_plain(call) || is_all_plain) found.insert(call.op);
    if (writes_in_place(call)) found.insert("write");
  }
  return found;
}

bool is_caveat(const Specimen& minimised) {
  const Hit& hit = minimised.hit;
  if (!hit.cause.op.empty() || !hit.target.pipeline->picks_operators || is_fatal(hit.cause.kind)) {
    return false;
  }
  const Program& program = minimised.program;
  const bool writes = std::ranges::any_of(program.calls, writes_in_place);
  return std::ranges::any_of(program.calls, [&](const Call& call) {
    const bool may_copy = has_trait(call.op, OpTrait::may_copy);
    const std::vector<std::string> operands = call.operands();
    const bool takes_intermediate =
        !operands.empty() && std::ranges::count(program.inputs, operands[0], &Input::name) == 0;
    return takes_intermediate && (observes_layout(call.op) || (may_copy && writes));
  });
}

}  // namespace stridefuzz
