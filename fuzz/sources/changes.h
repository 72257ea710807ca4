#pragma once

#include "fuzz/workers/python_runner.h"

namespace stridefuzz {

// A function in a file of PyTorch's. Without a name, it stands for all of the file.
using CodePlace = std::array<std::string, 2>;

// What a unified diff touches.
struct Changes {
  std::set<CodePlace> python;
  std::set<CodePlace> native;  // In C++, CUDA or YAML.
  std::set<std::string> ops;   // Short names, from aten.NAME in the lines that change.
  // By file, as a census names it: the new lines, and those after a line that is gone.
  NumbersByName lines;
};

// Throws UsageError for a file that is no diff. Tests, docs and the like are passed over.
Changes read_changes(const std::filesystem::path& diff);

// The operators and patterns whose code comes down to some places.
struct Dependents {
  std::set<std::string> ops;  // Those that the generator can call.
  std::set<std::string> patterns;
  std::set<CodePlace> unmet;  // No one operator or pattern was seen to depend on these.
};

Dependents dependents_of(const Changes& changes, PythonRunner& runner);

}  // namespace stridefuzz
