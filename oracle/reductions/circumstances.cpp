#include "oracle/reductions/reductions.h"

namespace stridefuzz {

// Marks on calls, lazy bits, and shared storage.
Candidates drop_circumstances(const Specimen& specimen) {
  const Program& program = specimen.program;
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
  return candidates;
}

}  // namespace stridefuzz
