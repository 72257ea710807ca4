#include "oracle/locate/locate.h"

#include <algorithm>

#include "oracle/reduce/minimise.h"
#include "oracle/reduce/reductions/reductions.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

// The greatest gets the blame.
enum class Suspicion : uint8_t {
  plain_view = 0,
  plain = 1,
  plain_write = 2,
  view = 3,
  other = 4,
  observer = 5,
  custom = 6
};

Suspicion suspicion_of(const Call& call, bool is_in_region, const Hit& minimised) {
  if (is_delimiter(call)) return Suspicion::plain_view;
  if (is_custom(call)) return Suspicion::custom;
  // Such a result must be written to, but its layout is the factory's.
  const bool sets_layout = gives_arbitrary_values(call.op) && minimised.cause.kind == Kind::stride;
  if (observes_layout(call.op) || sets_layout) return Suspicion::observer;
  const bool gives_a_number =
      !minimised.eager.empty() && !is_in_region && !has_trait(call.op, OpTrait::returns_nothing) &&
      !minimised.eager[0].at(Role::value).at(minimised.program.index_of(call.results[0]));
  if (gives_a_number) return Suspicion::plain_view;
  if (gives_a_view(minimised, call)) {
    return is_plain(call) ? Suspicion::plain_view : Suspicion::view;
  }
  // Were it wrong itself, an input would do in place of the call before it.
  if (has_trait(call.op, OpTrait::shows_sign_of_zero) && minimised.cause.kind == Kind::value &&
      minimised.phase == Phase::forward && minimised.program.calls.size() > 1)
    return Suspicion::view;
  if (!is_plain(call) && !only_brings_a_gradient(call, minimised.program)) return Suspicion::other;
  return writes_in_place(call) ? Suspicion::plain_write : Suspicion::plain;
}

// A write that no gradient passes through, to a tensor that only earlier calls read. It can change
// a gradient only if the backward has saved that tensor, or computes something from it again.
const Call* write_behind_backward(const Hit& minimised) {
  const Program& program = minimised.program;
  if (minimised.phase != Phase::backward || minimised.cause.kind != Kind::value ||
      !minimised.is_minimal || minimised.eager.empty() || has_regions(program))
    return nullptr;
  const auto facts_of = [&](const std::string& name) {
    return minimised.eager[0].at(Role::value).at(program.index_of(name));
  };
  for (auto write = program.calls.begin(); write != program.calls.end(); ++write) {
    if (!has_trait(write->op, OpTrait::in_place) || is_custom(*write)) continue;
    const std::optional<TensorFacts> written = facts_of(write->operands().at(0));
    const auto reads_it = [&](const Call& call) {
      return !gives_a_view(minimised, call) &&
             std::ranges::any_of(call.operands(), [&](const std::string& x) {
               return facts_of(x) && facts_of(x)->alias == written->alias;
             });
    };
    const std::optional<TensorFacts> result = facts_of(write->results[0]);
    if (written && !(result && result->requires_grad) &&
        std::any_of(program.calls.begin(), write, reads_it) &&
        std::none_of(write + 1, program.calls.end(), reads_it))
      return &*write;
  }
  return nullptr;
}

// Minimising has tried the plainest operator in place of each, so any other is needed. Of those,
// views mostly bring a bug to light, and the last other call to run has it: in backward, the
// first of the program.
std::optional<std::string> likeliest_culprit(const Hit& minimised) {
  const Program& program = minimised.program;
  if (const Call* write = write_behind_backward(minimised)) return write->op;
  const bool takes_first = minimised.phase == Phase::backward;
  std::pair<Suspicion, std::optional<std::string>> best;
  const std::vector<size_t> depths = depths_of(program);
  for (size_t index = 0; index < program.calls.size(); ++index) {
    const Call& call = program.calls[index];
    const Suspicion suspicion = suspicion_of(call, depths[index] > 0, minimised);
    if (!best.second || suspicion > best.first || (suspicion == best.first && !takes_first)) {
      best = {suspicion, call.op};
    }
  }
  // Whatever makes a write through one of two shared inputs go wrong, it is not an operator.
  const bool is_circumstantial =
      has_shared_inputs(program) ||
      (best.first <= Suspicion::plain_write && !circumstances_of(program).empty());
  return is_circumstantial ? std::nullopt : best.second;
}

// Whether a call in place gives its tensor other sizes or strides, as transpose_ does.
bool changes_geometry(const Call& call, const Hit& minimised) {
  if (!writes_in_place(call) || is_custom(call) || minimised.eager.empty()) return false;
  const auto& values = minimised.eager[minimised.binding].at(Role::value);
  const std::vector<std::string> operands = call.operands();
  const auto& before = values.at(
      minimised.program.index_of(has_out_argument(call) ? operands.back() : operands.at(0)));
  const auto& after = values.at(minimised.program.index_of(call.results[0]));
  return before && after && before->geometry != after->geometry;
}

// Bugs that any operator has, if it is called in a certain way.
std::optional<Mechanism> mechanism_of(const Hit& minimised) {
  const std::vector<Call>& calls = minimised.program.calls;
  const Kind kind = minimised.cause.kind;
  const auto is_aten_write = [](const Call& x) { return writes_in_place(x) && !is_custom(x); };
  if (std::ranges::none_of(calls, is_aten_write) || minimised.target.pipeline->is_in_engine())
    return std::nullopt;
  for (const Call& call : calls) {
    if (changes_geometry(call, minimised)) {
      return has_out_argument(call) ? Mechanism::resize : Mechanism::inplace_view;
    }
  }
  const std::optional<Mismatch>& evidence = minimised.evidence;
  if ((evidence && evidence->changes_saved_tensor) || write_behind_backward(minimised) != nullptr) {
    return Mechanism::saved_tensor;
  }
  const auto is_join = [&](const Call& x) { return only_brings_a_gradient(x, minimised.program); };
  const auto is_generic = [&](const Call& x) { return is_plain(x) || is_join(x); };
  if (std::ranges::any_of(calls, is_join) && std::ranges::all_of(calls, is_generic))
    return Mechanism::write;
  // No other write changes a layout in eager, so its operator does not matter.
  const bool is_layout = kind == Kind::stride || kind == Kind::offset;
  const auto is_marked = [](const Call& call) {
    return call.marks.autocast || call.marks.after_break;
  };
  return is_layout || std::ranges::any_of(calls, is_marked) ? std::optional(Mechanism::write)
                                                            : std::nullopt;
}

// A compiled backward gives such an output a gradient of zeros, and zero times NaN is NaN. Were the
// output needless, minimising would have dropped it.
bool has_nan_from_unused_output(const Hit& minimised) {
  const std::optional<Mismatch>& evidence = minimised.evidence;
  const std::vector<Output>& outputs = minimised.program.outputs;
  if (!evidence || !evidence->is_nan || minimised.phase != Phase::backward ||
      !minimised.is_minimal || !minimised.target.pipeline->is_compiler() || minimised.eager.empty())
    return false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& facts = minimised.eager[0].at(Role::output).at(i);
    if (facts && facts->requires_grad && !outputs[i].tangent) return true;
  }
  return false;
}

// The docstring of expand warns against writing to its result, and that of reshape against relying
// on its result being a view.
bool writes_against_a_warning(const Hit& minimised) {
  static const std::set<std::string> kWarned{"broadcast_to", "expand",  "expand_as", "flatten",
                                             "ravel",        "reshape", "reshape_as"};
  std::set<std::string> warned;
  for (const Input& input : minimised.program.inputs) {
    const auto* arrangement = std::get_if<Arrangement>(&input.layout);
    if (arrangement != nullptr && std::ranges::count(arrangement->step, 0) > 0)
      warned.insert(input.name);
  }
  for (const Call& call : minimised.program.calls) {
    const std::vector<std::string> operands = call.operands();
    if (operands.empty() || is_custom(call)) continue;
    const bool is_of_warned =
        warned.contains(has_out_argument(call) ? operands.back() : operands[0]);
    const bool is_view = has_trait(call.op, OpTrait::view);
    if (is_of_warned && writes_in_place(call) && !is_view) return true;
    if (kWarned.contains(short_name(call.op)) || (is_of_warned && is_view))
      warned.insert(call.results.begin(), call.results.end());
  }
  return false;
}

// A tracer turns a view into its _copy form, a backward into calls of backward kernels, and pooling
// in one dimension into pooling in two.
void name_as_traced(Cause& cause, Phase phase) {
  const std::string& counterpart = facts_of(*cause.op).counterpart;
  if (counterpart.empty() || (is_backward_kernel(*cause.op) && phase == Phase::backward)) return;
  cause.shared = counterpart;
  if (is_backward_kernel(*cause.op)) std::get<WholePipeline>(cause.context).phase = Phase::backward;
}

}  // namespace

Needs needs_of(const Hit& minimised) {
  const Program& program = minimised.program;
  const Cause& cause = minimised.cause;
  Needs needs = circumstances_of(program);
  if (has_shared_inputs(program) && program.bindings.size() > 1) needs.insert(Need::again);
  if (is_metadata(cause.kind) || is_fatal(cause.kind)) return needs;
  for (const Input& input : program.inputs) {
    if (const std::optional<Need> dtype = dtype_class_of(input)) needs.insert(*dtype);
  }
  // Among several calls, a view could give the layout just as well as an input.
  if (cause.op && has_strided_operand(program)) needs.insert(Need::strided);
  return needs;
}

Cause settled_cause(const Hit& minimised, const std::optional<CompilerStep>& step) {
  Cause cause = minimised.cause;
  cause.pass = step;
  if (is_settled_at_once(cause)) return cause;
  cause.needs = needs_of(minimised);
  for (const auto& option : of_pytorch(options_needed_by(minimised)))
    cause.options.insert(option.first);
  cause.names_needs =
      !cause.op || minimised.target.pipeline->role.has_values || !is_custom({.op = *cause.op});
  if (cause.op) return cause;
  cause.op = likeliest_culprit(minimised);
  if (has_nan_from_unused_output(minimised)) {
    cause.shared = Mechanism::unused_output;
    cause.needs.clear();
    return cause;
  }
  if (!cause.op) return cause;
  cause.names_overload = !minimised.target.pipeline->is_extension();
  if (const std::optional<Mechanism> mechanism = mechanism_of(minimised)) {
    cause.shared = *mechanism;
    if (is_metadata(cause.kind)) cause.needs.clear();
  } else {
    name_as_traced(cause, minimised.phase);
  }
  return cause;
}

bool is_caveat(const Hit& minimised) {
  if (!is_fatal(minimised.cause.kind) && !minimised.target.pipeline->is_in_engine() &&
      writes_against_a_warning(minimised))
    return true;
  if (minimised.cause.op || !minimised.target.pipeline->promises.picks_operators ||
      is_fatal(minimised.cause.kind)) {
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
