#include "oracle/culprit.h"

#include <algorithm>

#include "oracle/reductions/reductions.h"
#include "program/traits.h"

namespace stridefuzz {
namespace {

// What the program needs besides its calls.
std::vector<std::string> circumstances_of(const Program& program) {
  std::vector<std::string> found;
  if (has_shared_inputs(program)) found.emplace_back("shared");
  for (const auto& mark : kMarks) {
    if (std::ranges::any_of(program.calls,
                            [&](const Call& call) { return call.marks.*mark.second; })) {
      found.emplace_back(mark.first);
    }
  }
  for (const auto& flag : kInputFlags) {
    if ((flag.first == "conj" || flag.first == "neg") &&
        std::ranges::any_of(program.inputs, flag.second)) {
      found.emplace_back(flag.first);
    }
  }
  return found;
}

enum class Suspicion : uint8_t { plain_view, plain, plain_write, view, other, observer };

Suspicion suspicion_of(const Call& call, const Specimen& minimised) {
  // Such a result must be written to, but its layout is the factory's.
  const bool sets_layout =
      gives_arbitrary_values(call.op) && minimised.hit.cause.kind == Kind::stride;
  if (observes_layout(call.op) || sets_layout) return Suspicion::observer;
  if (gives_a_view(minimised, call)) {
    return is_plain(call) ? Suspicion::plain_view : Suspicion::view;
  }
  if (!is_plain(call)) return Suspicion::other;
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

}  // namespace

Cause settled_cause(const Specimen& minimised) {
  Cause cause = minimised.hit.cause;
  if (!cause.op.empty()) return cause;
  cause.op = likeliest_culprit(minimised);
  for (const std::string& circumstance : circumstances_of(minimised.program)) {
    cause.context += "-" + circumstance;
  }
  if (has_shared_inputs(minimised.program) && minimised.program.bindings.size() > 1) {
    cause.context += "-again";
  }
  return cause;
}

Ingredients ingredients_of(const Program& program) {
  Ingredients found = essential_to(program);
  for (const Call& call : program.calls) found.insert(call.op);
  return found;
}

Ingredients essential_to(const Program& minimised) {
  const std::vector<std::string> circumstances = circumstances_of(minimised);
  Ingredients found(circumstances.begin(), circumstances.end());
  const bool is_all_plain = circumstances.empty() && std::ranges::all_of(minimised.calls, is_plain);
  for (const Call& call : minimised.calls) {
    if (!is_plain(call) || is_all_plain) found.insert(call.op);
    if (writes_in_place(call)) found.insert("write");
  }
  return found;
}

bool is_caveat(const Specimen& minimised) {
  const Hit& hit = minimised.hit;
  if (!hit.cause.op.empty() || hit.target.pipeline->backend.empty() ||
      hit.cause.kind < Kind::value) {
    return false;
  }
  const Program& program = minimised.program;
  const bool writes = std::ranges::any_of(program.calls, writes_in_place);
  return std::ranges::any_of(program.calls, [&](const Call& call) {
    const std::string name = short_name(call.op);
    const bool may_copy =
        name == "reshape" || name == "flatten" || name == "contiguous" || name == "to";
    const std::vector<std::string> operands = call.operands();
    const bool takes_intermediate =
        !operands.empty() && std::ranges::count(program.inputs, operands[0], &Input::name) == 0;
    return takes_intermediate && (observes_layout(call.op) || (may_copy && writes));
  });
}

}  // namespace stridefuzz
