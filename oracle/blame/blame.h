#pragma once

#include <vector>

#include "oracle/blame/judge.h"

namespace stridefuzz {

// A run in which a pipeline differed from eager.
struct Divergence {
  const Program& program;
  Target target;
  size_t binding;
  const Run& run;
  std::vector<Mismatch> mismatches;
};

// Finds the causes behind the mismatches. One that merely follows from another gets no hit.
std::vector<Hit> blame(Runner& runner, const Divergence& divergence);

// The context of a cause that only a whole pipeline shows: "aot_eager", or "aot_eager-backward".
std::string context_of(const Target& target, Phase phase);

}  // namespace stridefuzz
