#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {

Candidates drop_outputs(const Hit& hit) {
  const Program& program = hit.program;
  Candidates candidates{program};
  for (Output& output : candidates[0].outputs) output.tangent.reset();
  for (const Output& output : program.outputs) {
    Program only = program;
    only.outputs = {output};
    candidates.push_back(without_dead_calls(only));
  }
  for (ptrdiff_t index = 0; index < std::ssize(program.outputs); ++index) {
    Program fewer = program;
    fewer.outputs.erase(fewer.outputs.begin() + index);
    candidates.push_back(without_dead_calls(fewer));
    candidates.emplace_back(program).outputs[index].tangent.reset();
  }
  return candidates;
}

}  // namespace stridefuzz
