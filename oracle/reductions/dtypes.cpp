#include "oracle/reductions/reductions.h"

namespace stridefuzz {

// Towards plain float32 data that needs no gradient.
Candidates simplify_dtypes(const Specimen& specimen) {
  const Program& program = specimen.program;
  const auto make_float = [](Input& input) {
    input.dtype = DType::float32;
    input.below.reset();
    input.distinct = false;
  };
  Candidates candidates;
  for (size_t index = 0; index < program.inputs.size(); ++index) {
    for (Input& input : candidates.emplace_back(program).inputs) {
      if (input.dtype == program.inputs[index].dtype) make_float(input);
    }
    make_float(candidates.emplace_back(program).inputs[index]);
    candidates.emplace_back(program).inputs[index].requires_grad = false;
    // Wrong values are not to be explained by an operand outside the operator's domain.
    if (specimen.hit.cause.kind != Kind::value) {
      candidates.emplace_back(program).inputs[index].positive = false;
      candidates.emplace_back(program).inputs[index].distinct = false;
    }
  }
  return candidates;
}

}  // namespace stridefuzz
