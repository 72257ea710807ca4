#pragma once

#include <string>
#include <string_view>

#include "program/program.h"

namespace stridefuzz {

// The definitions of a case file, without its `import torch`: program(), make_inputs() and, where
// there is a backward, make_tangents(). Workers run this very text, and repros hold it.
std::string to_python(const Program& program, std::string_view device = "cpu");

// By the index of a call: the statement that stands for it.
using Spellings = std::map<size_t, std::string>;
std::string to_python(const Program& program, std::string_view device, const Spellings& spellings);

// program(), after the classes that it needs.
std::string define_program(const Program& program, std::string_view device,
                           const Spellings& spellings = {});

// For a program with regions, else nothing: recorded_program(), which does the same in eager, and
// tells its first argument of each region. python/stridefuzz/_worker/running/regions.py says why.
std::string define_recorded_program(const Program& program, std::string_view device);

// The statements that make the inputs under one binding, whose symbols are variables.
std::string input_statements(const Program& program, std::string_view device);
// What the program's function needs before it: imports first, and then classes.
std::string preamble_of(const Program& program, const Spellings& spellings);

std::string define_make_inputs(const Program& program, std::string_view device);
std::string define_make_tangents(const Program& program, std::string_view device = "cpu");

// What makes a tangent for the tensor that `output` names.
std::string tangent_expression(const std::string& output, const Arrangement& arrangement,
                               std::string_view device);

// The lines that make one call, with its marks. It is no delimiter.
std::string python_statement(const Call& call, std::string_view device);

// The Python expression for an operator.
std::string python_op(const std::string& op);

}  // namespace stridefuzz
