#pragma once

#include "oracle/cause.h"

namespace stridefuzz {

// The cause of a step's mismatch. Operators whose fault lies in the same code get the same id, and
// an operator's meta kernel and its decomposition get different ones.
Cause cause_of_step(Runner& runner, const Run& step_run, const Mismatch& mismatch,
                    const Target& target);

}  // namespace stridefuzz
