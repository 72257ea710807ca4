#pragma once

#include <string>
#include <vector>

#include "program/program.h"

namespace stridefuzz {

// What a program has besides its calls. In a minimised one, that is what the fault needs.

// Shared storage, marks on calls, and lazy bits.
std::vector<std::string> circumstances_of(const Program& program);

// "half", "double", "complex" or "integer". Empty for float32, and for an index or a mask.
std::string dtype_class_of(const Input& input);

// Whether an input or a tangent is not contiguous.
bool has_strided_operand(const Program& program);

}  // namespace stridefuzz
