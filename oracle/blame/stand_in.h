#pragma once

#include <optional>

#include "oracle/compare/observation.h"

namespace stridefuzz {

// How much of a tensor's layout a stand-in keeps.
enum class Fidelity : uint8_t { arrangement, strides, storage };

// An input that looks like value number `index` did in eager: `eager` has an entry for each of the
// program's bindings, to which any new symbols are added. Returns nothing for a value that no input
// can stand for.
std::optional<Input> stand_in(Program& program, std::string name,
                              const std::vector<FactsByRole>& eager, size_t index,
                              Fidelity fidelity);

// Adds inputs x0, x1... for the first `count` values, which share storage as those did. False if
// that cannot be done.
bool add_operand_stand_ins(Program& program, const std::vector<FactsByRole>& eager, size_t count,
                           bool keeps_storages);

}  // namespace stridefuzz
