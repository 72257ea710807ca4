#include "program/operators.h"

#include <boost/algorithm/string/replace.hpp>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "program/json.h"
#include "program/operators_json.h"

namespace stridefuzz {

STRIDEFUZZ_ENUM(OpTrait, writes, in_place, has_out, overwrites, fills, hidden_from_autograd,
                uninitialised, random_factory, observes_layout, may_copy, takes_sizes,
                backward_kernel, pointwise, returns_nothing, takes_sorted, view, has_reference,
                shows_sign_of_zero, picks_either_zero)
STRIDEFUZZ_JSON(OperatorFacts, traits, scratch_results, counterpart, functional_form)

namespace {

using FactsByOp = std::unordered_map<std::string, OperatorFacts>;

std::mutex learnt_mutex;
// Newest first, since two case files may define one name. Nothing goes, so references stay valid.
std::deque<FactsByOp> learnt;

const FactsByOp& built_in_facts() {
  static const FactsByOp kBuiltIn = Json::parse(embedded::operators_json);
  return kBuiltIn;
}

}  // namespace

const OperatorFacts& facts_of(const std::string& op) {
  static const OperatorFacts kNone;
  if (const auto found = built_in_facts().find(op); found != built_in_facts().end())
    return found->second;
  const std::lock_guard lock(learnt_mutex);
  for (const FactsByOp& some : learnt) {
    if (const auto found = some.find(op); found != some.end()) return found->second;
  }
  return kNone;
}

std::vector<std::string> backward_kernels() {
  std::vector<std::string> names;
  for (const auto& [op, facts] : built_in_facts()) {
    if (facts.traits.contains(OpTrait::backward_kernel)) names.push_back(op);
  }
  return names;
}

void learn_operators(std::string_view json) {
  FactsByOp some = Json::parse(json);
  const std::lock_guard lock(learnt_mutex);
  learnt.push_front(std::move(some));
}

bool names_op(std::string_view name, const std::string& op) {
  const std::string dotted = boost::replace_all_copy(std::string(name), "::", ".");
  if (dotted.ends_with(".*")) {
    const std::string space = dotted.substr(0, dotted.size() - 1);
    return op.starts_with(space) && op[space.size()] != '_';
  }
  const std::string whole = op + ".";
  return whole.starts_with("aten." + dotted + ".") ||
         (dotted.find('.') != std::string::npos && whole.starts_with(dotted + "."));
}

bool is_named(const std::string& op, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return names_op(name, op); });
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
