#pragma once

#include <optional>

#include "oracle/blame/cause.h"
#include "oracle/compare/observation.h"

namespace stridefuzz {

struct GuiltyRule : Rule {
  // The name that it goes by, if several operators or a form with out= come down to it.
  std::string shared_as;
  bool has_rival = false;  // It is a meta kernel, and a decomposition may go by the same name.
};

std::optional<GuiltyRule> rule_of(const Step& step, const Target& target);

// The cause of a step's mismatch. Operators whose bug lies in the same code get the same id, and
// an operator's meta kernel and its decomposition get different ones.
Cause cause_of_step(Runner& runner, const Run& step_run, const Mismatch& mismatch,
                    const Target& target);

// A step's run as a program of its own, on random operands with the same layouts.
//
// There is none for a backward kernel. Those trust their operands to come from the forward pass,
// so only a program that goes through autograd proves that anybody can meet the bug.
std::optional<Program> direct_call(const Run& step_run);

}  // namespace stridefuzz
