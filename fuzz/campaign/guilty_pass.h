#pragma once

#include "fuzz/workers/workers.h"

namespace stridefuzz {

// The cause of a minimised hit, with the step of Inductor's without which it is gone, if there is
// one. As PyTorch's CompilerBisector does, but by name, and from the narrowest kind of step.
// Lowerings are many, and change no id, so they are tried only if asked for.
Cause cause_with_pass(Workers& workers, const Hit& minimised, bool tries_lowerings = false);

}  // namespace stridefuzz
