#include "oracle/compare/mismatch.h"

#include <algorithm>

#include "program/operators.h"

namespace stridefuzz {
namespace {

// Whether a result of empty_like or its kin may be seen before it has been overwritten whole.
bool reads_arbitrary_values(const Program& program) {
  const bool may_see_gaps =
      std::ranges::any_of(program.calls, [](const Call& call) { return observes_layout(call.op); });
  for (auto call = program.calls.begin(); call != program.calls.end(); ++call) {
    if (!gives_arbitrary_values(call->op)) continue;
    const auto next = call + 1;
    const bool is_overwritten = next != program.calls.end() && !next->args.empty() &&
                                next->args[0] == Arg::tensor(call->results[0]) &&
                                has_trait(next->op, OpTrait::overwrites) &&
                                std::ranges::count(next->operands(), call->results[0]) == 1;
    if (!is_overwritten || may_see_gaps) return true;
  }
  return false;
}

// A write with no derivative leaves the tensor its old history, so eager's gradient is that of
// values which are gone.
bool writes_behind_autograd(const Program& program) {
  bool has_hidden_view = false;
  for (const Call& call : program.calls) {
    const bool is_hidden = has_trait(call.op, OpTrait::hidden_from_autograd);
    if (writes_in_place(call) && (is_hidden || has_hidden_view)) return true;
    has_hidden_view = has_hidden_view || is_hidden;
  }
  return false;
}

// By its schema it writes to them even where it does not, so a functional program copies them.
bool is_batch_norm_statistic(const Mismatch& mismatch, const Program& program, const Run& run) {
  if (!mismatch.site || mismatch.site->role != Role::output) return false;
  const auto storage_of = [&](const std::string& name) {
    const auto& facts = run.eager.at(Role::value).at(program.index_of(name));
    return facts ? std::optional(facts->alias) : std::nullopt;
  };
  const auto storage = storage_of(program.outputs.at(mismatch.site->index).name);
  return std::ranges::any_of(program.calls, [&](const Call& call) {
    return may_write(call) && !writes_in_place(call) && !is_custom(call) &&
           std::ranges::count(call.operands(), storage, storage_of) > 0;
  });
}

}  // namespace

bool is_undefined(const Mismatch& mismatch, const Program& program, const Run& run,
                  const Target& target) {
  // Python's workers see to arbitrary memory themselves, by filling it in two ways.
  if (mismatch.kind == Kind::value && target.pipeline->is_in_engine() &&
      reads_arbitrary_values(program)) {
    return true;
  }
  if (target.pipeline->exposes_nodes()) return false;
  if (is_metadata(mismatch.kind)) {
    return target.pipeline->is_functional && is_batch_norm_statistic(mismatch, program, run);
  }
  const bool involves_autograd =
      mismatch.phase == Phase::backward ||
      (mismatch.kind == Kind::error && std::ranges::any_of(program.inputs, &Input::requires_grad));
  return involves_autograd && writes_behind_autograd(program);
}

}  // namespace stridefuzz
