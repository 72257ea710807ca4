#include "program/support.h"

#include <algorithm>

#include "program/operators.h"

namespace stridefuzz {

bool Support::takes(const std::string& op) const {
  if (is_named(op, left_out) || (!writes && has_trait(op, OpTrait::writes))) return false;
  if (views && ops.empty()) return true;  // The generator asks this of every operator.
  return has_trait(op, OpTrait::view) ? views : ops.empty() || is_named(op, ops);
}

bool Support::takes(const Input& input) const {
  const bool is_plain = input.layout == Layout(Arrangement{}) && !input.conj && !input.neg;
  return input.number || (takes(input.dtype) && takes(input.at_first.value_or(input.dtype)) &&
                          (strided_inputs || is_plain));
}

bool Support::takes(const Call& call) const {
  bool holds = takes(call.op) && (!call.marks.autocast || takes(DType::bfloat16));
  for_each_arg(call.args, [&](const Arg& arg) {
    const std::optional<DType> dtype =
        arg.kind == Arg::Kind::constant ? dtype_named(arg.text) : std::nullopt;
    holds = holds && (!dtype || takes(*dtype));
  });
  return holds;
}

bool Support::takes(const Program& program) const {
  const auto is_taken = [this](const auto& statement) { return takes(statement); };
  return std::ranges::all_of(program.inputs, is_taken) &&
         std::ranges::all_of(program.calls, is_taken);
}

}  // namespace stridefuzz
