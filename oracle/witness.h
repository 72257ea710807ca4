#pragma once

#include <functional>

#include "oracle/finding.h"

namespace stridefuzz {

// Looks for a program in which the finding's cause gives wrong values or an error under
// torch.compile. Those that PyTorch promises to run come first. `holds` has the last word on each.
std::optional<Witness> find_witness(Runner& runner, const Finding& finding,
                                    const std::function<bool(const Witness&)>& holds);

// The earliest of PyTorch's debugging backends that fails as the target does, or else the target's.
std::string first_failing_backend(Runner& runner, const Program& program, const Target& target,
                                  Kind kind);

}  // namespace stridefuzz
