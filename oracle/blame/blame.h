#pragma once

#include <vector>

#include "oracle/blame/judge.h"

namespace stridefuzz {

// A run in which a pipeline differed from eager.
struct FailedRun {
  const Program& program;
  Target target;
  size_t binding;
  const Run& run;
  std::vector<Mismatch> mismatches;
};

// Finds the causes behind the mismatches. One that merely follows from another gets no hit.
std::vector<Hit> blame(Runner& runner, const FailedRun& failed);

}  // namespace stridefuzz
