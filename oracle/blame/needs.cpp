#include "oracle/blame/needs.h"

namespace stridefuzz {

const std::vector<NeedInfo>& need_table() {
  static const std::vector<NeedInfo> kNeeds{
      {Need::shared, "shared", "inputs share storage"},
      {Need::after_break, "after_break", "after a graph break"},
      {Need::no_grad, "no_grad", "under no_grad"},
      {Need::autocast, "autocast", "under autocast"},
      {Need::conj, "conj", "an input has the conjugate bit"},
      {Need::neg, "neg", "an input has the negative bit"},
      {Need::again, "again"},
      {Need::complex, "complex"},
      {Need::float64, "double"},
      {Need::half, "half"},
      {Need::integer, "integer"},
      {Need::strided, "strided"},
      {Need::data, "data"},
      {Need::write, "write"},
      {Need::backward, "backward"}};
  return kNeeds;
}

Needs circumstances_of(const Program& program) {
  Needs found;
  for (const Call& call : program.calls) {
    if (call.marks.after_break) found.insert(Need::after_break);
    if (call.marks.no_grad) found.insert(Need::no_grad);
    if (call.marks.autocast) found.insert(Need::autocast);
  }
  for (const Input& input : program.inputs) {
    if (!input.shares.empty()) found.insert(Need::shared);
    if (input.conj) found.insert(Need::conj);
    if (input.neg) found.insert(Need::neg);
  }
  return found;
}

std::optional<Need> dtype_class_of(const Input& input) {
  const bool is_index =
      input.below || (input.dtype == DType::int64 && std::ranges::count(input.sizes, Size{0}) > 0);
  if (input.dtype == DType::float32 || input.dtype == DType::boolean || is_index)
    return std::nullopt;
  if (input.dtype == DType::float64) return Need::float64;
  return is_floating(input.dtype)  ? Need::half
         : is_complex(input.dtype) ? Need::complex
                                   : Need::integer;
}

bool has_strided_operand(const Program& program) {
  return std::ranges::any_of(program.inputs,
                             [](const Input& x) { return x.layout != Layout(Arrangement{}); }) ||
         std::ranges::any_of(program.outputs, [](const Output& y) {
           return y.tangent && !y.tangent->is_contiguous();
         });
}

}  // namespace stridefuzz
