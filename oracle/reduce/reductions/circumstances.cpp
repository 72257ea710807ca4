#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {

// All that goes into an id: marks on calls, lazy bits, shared storage, dtypes and layouts.
Candidates drop_circumstances(const Hit& hit) {
  const Program& program = hit.program;
  Candidates candidates;
  for (const auto& mark : kMarks) {
    for (Call& call : candidates.emplace_back(program).calls) call.marks.*mark.second = false;
    for (size_t index = 0; index < program.calls.size(); ++index) {
      if (program.calls[index].marks.*mark.second) {
        candidates.emplace_back(program).calls[index].marks.*mark.second = false;
      }
    }
  }
  for (size_t index = 0; index < program.inputs.size(); ++index) {
    const Input& input = program.inputs[index];
    if (input.conj) candidates.emplace_back(program).inputs[index].conj = false;
    if (input.neg) candidates.emplace_back(program).inputs[index].neg = false;
    if (!input.shares.empty()) candidates.emplace_back(program).inputs[index].shares.clear();
  }
  if (is_metadata(hit.cause.kind)) return candidates;
  std::ranges::move(to_float32(program), std::back_inserter(candidates));
  if (hit.cause.op) {
    Program& plain = candidates.emplace_back(program);
    for (Input& input : plain.inputs) {
      if (input.shares.empty() && !input.distinct) input.layout = Arrangement{};
    }
    for (Output& output : plain.outputs) {
      if (output.tangent) output.tangent.emplace();
    }
  }
  return candidates;
}

}  // namespace stridefuzz
