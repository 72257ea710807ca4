#pragma once

#include <optional>

#include "oracle/observation.h"

namespace stridefuzz {

// An input that looks like value number `index` did in eager: `eager` has an entry for each of the
// program's bindings, to which any new symbols are added. Unless `exact`, the layout is the nearest
// arrangement. Returns nothing for a value that no input can stand for.
std::optional<Input> stand_in(Program& program, std::string name,
                              const std::vector<FactsByRole>& eager, size_t index, bool exact);

}  // namespace stridefuzz
