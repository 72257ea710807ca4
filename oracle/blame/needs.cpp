#include "oracle/blame/needs.h"

#include "program/operators.h"

namespace stridefuzz {

std::vector<std::string> circumstances_of(const Program& program) {
  std::vector<std::string> found;
  if (has_shared_inputs(program)) found.emplace_back("shared");
  for (const auto& mark : kMarks) {
    if (std::ranges::any_of(program.calls,
                            [&](const Call& call) { return call.marks.*mark.second; })) {
      found.emplace_back(mark.first);
    }
  }
  if (std::ranges::any_of(program.inputs, &Input::conj)) found.emplace_back("conj");
  if (std::ranges::any_of(program.inputs, &Input::neg)) found.emplace_back("neg");
  return found;
}

std::string dtype_class_of(const Input& input) {
  const bool is_index =
      input.below || (input.dtype == DType::int64 && std::ranges::count(input.sizes, Size{0}) > 0);
  if (input.dtype == DType::float32 || input.dtype == DType::boolean || is_index) return "";
  if (input.dtype == DType::float64) return "double";
  return is_floating(input.dtype) ? "half" : is_complex(input.dtype) ? "complex" : "integer";
}

bool has_strided_operand(const Program& program) {
  return std::ranges::any_of(program.inputs,
                             [](const Input& x) { return x.layout != Layout(Arrangement{}); }) ||
         std::ranges::any_of(program.outputs, [](const Output& y) {
           return y.tangent && !y.tangent->is_contiguous();
         });
}

}  // namespace stridefuzz
