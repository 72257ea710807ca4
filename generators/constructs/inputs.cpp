#include "generators/constructs/constructs.h"
#include "program/operators.h"

namespace stridefuzz {

void prepend_other_call(Program& program, Dice& dice) {
  // A view of a storage, or of its bits, means something else in a copy.
  const auto minds_storage = [](const Call& call) {
    return observes_layout(call.op) || has_trait(call.op, OpTrait::hidden_from_autograd);
  };
  if (std::ranges::any_of(program.calls, minds_storage)) return;
  const bool changes_dtype = dice.chance(35);
  const bool changes_all = changes_dtype || dice.flag();
  for (Input& input : program.inputs) {
    if (input.number || (!changes_all && dice.flag())) continue;
    const DType other = input.dtype == DType::float32 ? DType::float64 : DType::float32;
    input.at_first = changes_dtype && is_floating(input.dtype) ? other : input.dtype;
  }
  program.bindings.insert(program.bindings.begin(), Binding(program.bindings[0]));
}

void make_inputs_subclasses(Program& program, Dice& dice) {
  // A wrapper's two tensors cannot be written into one plain tensor, or give one number.
  const auto suits_wrappers = [](const Call& call) {
    return !may_write(call) && !observes_layout(call.op) && !call.marks.captured;
  };
  const bool wraps = std::ranges::all_of(program.calls, suits_wrappers) && dice.flag();
  for (Input& input : program.inputs) {
    if (is_floating(input.dtype) && !input.number) (wraps ? input.wrapper : input.subclass) = true;
  }
}

}  // namespace stridefuzz
