#include "program/operators.h"

#include <deque>
#include <mutex>
#include <unordered_map>

#include "program/json.h"
#include "program/operators_json.h"

namespace stridefuzz {

STRIDEFUZZ_ENUM(OpTrait, writes, in_place, has_out, overwrites, fills, hidden_from_autograd,
                uninitialised, random_factory, observes_layout, may_copy, takes_sizes,
                backward_kernel, pointwise, returns_nothing, takes_sorted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OperatorFacts, traits, scratch_results, counterpart,
                                   functional_form)

namespace {

using FactsByOp = std::unordered_map<std::string, OperatorFacts>;

std::mutex learnt_mutex;
// Newest first, since two case files may define one name. Nothing goes, so references stay valid.
std::deque<FactsByOp> learnt;

}  // namespace

const OperatorFacts& facts_of(const std::string& op) {
  static const FactsByOp kBuiltIn = Json::parse(embedded::operators_json);
  static const OperatorFacts kNone;
  if (const auto found = kBuiltIn.find(op); found != kBuiltIn.end()) return found->second;
  const std::lock_guard lock(learnt_mutex);
  for (const FactsByOp& some : learnt) {
    if (const auto found = some.find(op); found != some.end()) return found->second;
  }
  return kNone;
}

void learn_operators(std::string_view json) {
  FactsByOp some = Json::parse(json);
  const std::lock_guard lock(learnt_mutex);
  learnt.push_front(std::move(some));
}

bool writes_in_place(const Call& call) {
  return has_trait(call.op, OpTrait::in_place) || has_out_argument(call);
}

bool gives_arbitrary_values(const std::string& op) {
  return has_trait(op, OpTrait::uninitialised) || has_trait(op, OpTrait::random_factory);
}

bool is_backward_kernel(const std::string& op) { return has_trait(op, OpTrait::backward_kernel); }

bool observes_layout(const std::string& op) { return has_trait(op, OpTrait::observes_layout); }

}  // namespace stridefuzz
