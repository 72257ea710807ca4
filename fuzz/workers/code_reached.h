#pragma once

#include <map>
#include <set>
#include <string>

#include "program/json.h"

// What a worker tells of the code of PyTorch's compiler. Files go by their paths in PyTorch.
namespace stridefuzz {

using NumbersByName = std::map<std::string, std::set<int64_t>>;

struct CodeReached {
  NumbersByName lines;
  NumbersByName branches;
  std::set<std::string> patterns;
  std::set<std::string> kernel_shapes;
};
STRIDEFUZZ_JSON(CodeReached, lines, branches, patterns, kernel_shapes)

// By file, the lines of each function.
using CodeCensus = std::map<std::string, NumbersByName>;

}  // namespace stridefuzz
