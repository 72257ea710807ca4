#include "oracle/blame/cause.h"
#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {

namespace {

void make_float(Input& input) {
  if (input.number) return;
  input.dtype = DType::float32;
  input.below.reset();
  input.distinct = false;
}

}  // namespace

Candidates to_float32(const Program& program) {
  Candidates candidates{program};
  for (Input& input : candidates[0].inputs) {
    if (dtype_class_of(input)) make_float(input);
  }
  for (const Input& example : program.inputs) {
    if (!dtype_class_of(example)) continue;
    Program& changed = candidates.emplace_back(program);
    for (Input& input : changed.inputs) {
      if (input.dtype == example.dtype && !input.below) make_float(input);
    }
    candidates.push_back(Program(changed));
    for (Call& call : candidates.back().calls) {
      for_each_arg(call.args, [&](Arg& arg) {
        if (arg == Arg(example.dtype)) arg = DType::float32;
      });
    }
  }
  return candidates;
}

// Towards plain float32 data that needs no gradient.
Candidates simplify_dtypes(const Hit& hit) {
  const Program& program = hit.program;
  Candidates candidates = to_float32(program);
  for (size_t index = 0; index < program.inputs.size(); ++index) {
    make_float(candidates.emplace_back(program).inputs[index]);
    candidates.emplace_back(program).inputs[index].requires_grad = false;
    // Wrong values are not to be explained by an operand outside the operator's domain.
    if (hit.cause.kind != Kind::value) {
      candidates.emplace_back(program).inputs[index].positive = false;
      candidates.emplace_back(program).inputs[index].distinct = false;
    }
  }
  return candidates;
}

}  // namespace stridefuzz
