#pragma once

#include "oracle/minimise.h"

namespace stridefuzz {

// The fault of which a minimised specimen is only a symptom, if there is one.
std::optional<Specimen> deeper_cause(Runner& runner, const Specimen& minimised);

// Where the native pipeline disagrees with eager, LibTorch may be the one that is wrong. If PyTorch
// disagrees with itself in the same way, that is the finding. Python draws other data, on which
// the minimised program may be too near the tolerance, so the whole one is tried as well.
std::optional<Specimen> shown_by_pytorch_alone(Runner& runner, const Specimen& minimised,
                                               const Program& whole);

}  // namespace stridefuzz
