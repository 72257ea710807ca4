#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <variant>

// The Python that we write out is kept in .py files, where ruff and mypy see it. Such a template
// imports a stub as `hole`, and is filled in by these rules:
//  - `if hole.a and not hole.b:`, with its `elif` and `else`, leaves the branch that holds.
//  - `hole.name` becomes the text that is given for it, or else `name`.
//  - `**hole.name` stands for keyword arguments, and `hole.name()` on its own for statements.
//  - The docstring, the annotations, and imports that are left unused go.
namespace stridefuzz {

using Holes = std::map<std::string, std::variant<bool, std::string>>;

struct PythonSource {
  std::set<std::string> imports;  // A statement each.
  std::string body;
};

PythonSource fill_template(std::string_view text, const Holes& holes);

}  // namespace stridefuzz
