#pragma once

#include <functional>

#include "oracle/blame/judge.h"

namespace stridefuzz {

// What minimising has taken.
struct Labour {
  uint64_t checks = 0;
  double seconds = 0;
};

// A program, and its showing of one cause.
struct Specimen {
  Program program;
  Hit hit;
  std::vector<FactsByRole> eager;
  bool keeps_operators = false;  // No plainer one is to be tried in place of any.
  Labour labour;                 // Since the program in which it was first seen.
};

struct Minimised {
  Specimen specimen;
  bool finished = false;  // No reduction is left, as opposed to no budget.
};

enum class Depth : uint8_t {
  structure,  // Only which calls there are, which is enough to settle the blame.
  full,
};

// Simplifies the program for as long as the oracle finds the same cause in it. `may_go_on` is
// asked before each check.
Minimised minimise(Runner& runner, Specimen specimen, const std::function<bool()>& may_go_on,
                   Depth depth = Depth::full);

// The fault of which a minimised specimen is only a symptom, if there is one.
std::optional<Specimen> deeper_cause(Runner& runner, const Specimen& minimised);

// Where the native pipeline disagrees with eager, LibTorch may be the one that is wrong. If PyTorch
// disagrees with itself in the same way, that is the finding. Python draws other data, on which
// the minimised program may be too near the tolerance, so the whole one is tried as well.
std::optional<Specimen> shown_by_pytorch_alone(Runner& runner, const Specimen& minimised,
                                               const Program& whole);

}  // namespace stridefuzz
