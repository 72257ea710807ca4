#pragma once

#include "fuzz/cases/case_checker.h"

namespace stridefuzz {

// A function or a module that a watched process has called.
struct WatchedFunction {
  std::string name;
  Origin call_site;
  std::string python;
  std::string backend;  // None for a module that was not compiled.
  std::optional<bool> dynamic;
  bool fullgraph = false;
  std::vector<std::string> options;  // Each is NAME=VALUE.
  bool is_package = false;           // AOTInductor has built it.
  bool is_on_gpu = false;

  // The same in each process of a command.
  std::string label() const;
  Target target(size_t bindings = 1) const;
};
STRIDEFUZZ_JSON(WatchedFunction, name, call_site, python, backend, dynamic, fullgraph, options,
                is_package, is_on_gpu)

// Calls of one function that python/stridefuzz/_watch/capture.py has saved as a case file.
struct Capture {
  enum class Purpose : uint8_t {
    check,     // Nothing else checks these calls.
    python,    // Their graphs have been checked as they ran, but not Dynamo's part.
    minimise,  // One of their graphs was wrong.
  };

  std::filesystem::path folder;
  WatchedFunction function;
  Purpose purpose = Purpose::check;
  std::string failure;    // Why it could not be saved.
  uint64_t left_out = 0;  // Calls with further shapes, beyond the limit.
  double time = 0;
  std::string label;  // Its own among all captures.

  CaseSettings settings() const;
};
STRIDEFUZZ_ENUM(Capture::Purpose, check, python, minimise)

// In the order of their first calls. If anything was compiled, other modules are left out.
std::vector<Capture> read_captures(const std::filesystem::path& folder);

// Under which a Python process reports to that folder.
Variables variables_for_watching(const std::filesystem::path& folder);

}  // namespace stridefuzz
