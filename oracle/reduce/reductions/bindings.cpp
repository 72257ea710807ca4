#include "oracle/reduce/reductions/reductions.h"

namespace stridefuzz {

// A repro that keeps two bindings is one whose bug needs a second shape.
Candidates drop_bindings(const Hit& hit) {
  const Program& program = hit.program;
  Candidates candidates{program};
  candidates[0].bindings = {program.bindings[hit.binding]};
  for (ptrdiff_t index = std::ssize(program.bindings); index-- > 0;) {
    std::vector<Binding>& bindings = candidates.emplace_back(program).bindings;
    bindings.erase(bindings.begin() + index);
  }
  return candidates;
}

}  // namespace stridefuzz
