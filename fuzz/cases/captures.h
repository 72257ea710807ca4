#pragma once

#include "fuzz/cases/case_checker.h"

namespace stridefuzz {

// Calls of one function or module that a watched process has saved as a case file.
// python/stridefuzz/_watch/capture.py writes it.
struct Capture {
  std::filesystem::path folder;
  std::string name;
  std::string call_site;
  std::string python;
  std::string backend;  // None for a module that was not compiled.
  std::optional<bool> dynamic;
  bool fullgraph = false;
  std::vector<std::string> options;  // Each is NAME=VALUE.
  std::string failure;               // Why it could not be saved.
  uint64_t left_out = 0;             // Calls with further shapes, beyond the limit.
  double time = 0;
  std::string label;  // Its own among all captures.

  Target target(size_t bindings) const;
  CaseSettings settings() const;
  // Removes the weights and inputs.
  void remove_data() const;
};

// In the order of their first calls. If any was compiled, the others are removed.
std::vector<Capture> read_captures(const std::filesystem::path& folder);

// Under which a Python process saves its calls there.
Variables variables_for_capturing(const std::filesystem::path& folder);

}  // namespace stridefuzz
