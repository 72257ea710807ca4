#pragma once

#include <string>
#include <string_view>

#include "program/program.h"

namespace stridefuzz {

// The definitions of a case file, without its `import torch`: program(), make_inputs() and, where
// there is a backward, make_tangents(). Workers run this very text, and repros hold it.
std::string to_python(const Program& program, std::string_view device = "cpu");

std::string define_make_tangents(const Program& program);

// The Python expression for an operator.
std::string python_op(const std::string& op);

}  // namespace stridefuzz
