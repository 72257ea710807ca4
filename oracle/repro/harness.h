#pragma once

#include <string>

#include "oracle/blame/judge.h"

// A pipeline's part of a Python script.
namespace stridefuzz {

struct Harness {
  std::string imports;
  std::string definitions;
  std::string run;  // Sets `actual`.
};

struct HarnessOptions {
  bool has_one_binding = false;
  // It is a user's own program, which gets torch.compile's default in place of dynamic=True.
  bool is_case_file = false;
};

// Defines `traced`, for a pipeline that shows only results. Workers run this very text.
Harness tracing_harness(const Target& target, const HarnessOptions& options);

// For any pipeline. `inputs` is the variable that holds the arguments.
Harness harness_for(const Target& target, const Cause& cause, const HarnessOptions& options,
                    const std::string& inputs);

}  // namespace stridefuzz
