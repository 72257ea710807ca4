#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>

#include "program/program.h"
#include "program/regions.h"

// What an operator does, as its schema and tags say. Nothing is read from its name.
// python/stridefuzz/_worker/operators/operator_facts.py works the facts out. operators.json keeps
// them for one release, so that programs are read alike everywhere, and with no PyTorch. Those of a
// later release's new operators, and of a user's, are learnt.
namespace stridefuzz {

enum class OpTrait : uint8_t {
  writes,                // To any argument, as batch norm does to its statistics.
  in_place,              // It writes to its first argument.
  has_out,               // It writes its results to out= arguments.
  overwrites,            // It sets every element of its first argument, and reads none.
  fills,                 // It writes one number, so writing an element twice does no harm.
  hidden_from_autograd,  // Autograd does not follow this write, or a write through this view.
  uninitialised,         // empty_like
  random_factory,        // rand_like
  observes_layout,       // Its values depend on its operand's layout, by design.
  may_copy,              // It returns a view or a copy, as the layout permits.
  takes_sizes,           // Its second argument is its result's sizes.
  backward_kernel,       // It trusts its operands to come from the forward call.
  pointwise,
  returns_nothing,     // It only writes, as _foreach_add_ does.
  takes_sorted,        // It trusts an operand to be sorted.
  view,                // Its result may be a view of an operand.
  has_reference,       // Its author has given a function that it is to agree with.
  shows_sign_of_zero,  // It gives other values for 0 and -0, which compare as equal.
  picks_either_zero,   // Of 0 and -0 it may give either, as maximum does.
};

struct OperatorFacts {
  std::set<OpTrait> traits;
  std::set<size_t>
      scratch_results;  // Only its own backward reads these, so they may hold anything.
  // The operator that a tracer makes no difference from: the forward of a backward kernel, the view
  // of a view's _copy form, and pooling in two dimensions for pooling in one.
  std::string counterpart;
  std::string functional_form;  // The overload without its out= arguments, if there is one.
};

// An operator that nobody has described has none.
const OperatorFacts& facts_of(const std::string& op);
// Those in operators.json.
std::vector<std::string> backward_kernels();

// Takes what a worker says of the operators that it has loaded: a JSON object, by schema name.
void learn_operators(std::string_view json);

inline bool has_trait(const std::string& op, OpTrait trait) {
  return facts_of(op).traits.contains(trait);
}
inline bool may_write(const Call& call) { return has_trait(call.op, OpTrait::writes); }
inline bool has_out_argument(const Call& call) { return has_trait(call.op, OpTrait::has_out); }
// It is not in ATen's namespace, so it may do more than its schema says.
inline bool is_custom(const Call& call) {
  return !call.op.starts_with("aten.") && !is_delimiter(call);
}

inline bool has_custom_call(const Program& program) {
  return std::ranges::any_of(program.calls, is_custom);
}

// Whether a name, as a user gives it, stands for the schema name: add, aten.add or aten.add.Tensor;
// mine.rms or mine::rms; or mine.* for all of a namespace that do not start with an underscore.
bool names_op(std::string_view name, const std::string& op);
bool is_named(const std::string& op, const std::vector<std::string>& names);

}  // namespace stridefuzz
