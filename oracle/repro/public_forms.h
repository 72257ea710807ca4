#pragma once

#include "program/program.h"

namespace stridefuzz {

// Statements in PyTorch's public API that may do what the program's call does, the most usual
// first. They are guesses: only running them tells.
std::vector<std::string> public_forms_of(const Program& program, size_t call);

}  // namespace stridefuzz
