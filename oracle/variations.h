#pragma once

#include <vector>

#include "program/program.h"

namespace stridefuzz {

// An imported program, with other layouts and another batch size for the case's arguments: those of
// x0, x1... below `arguments`. One with a custom operator gets more, and other calls around that.
// Eager may refuse any of them.
std::vector<Program> variations_of(const Program& program, size_t arguments);

}  // namespace stridefuzz
