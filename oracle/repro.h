#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "oracle/finding.h"

namespace stridefuzz {

inline constexpr int kReproFormatVersion = 1;

// A repro's last words while the fault is there. Exit code 1 alone could be any exception.
inline constexpr std::string_view kReproVerdict = "MISMATCH";

// Where a finding was made.
struct Environment {
  std::string torch_version;
  std::string device = "cpu";
  std::chrono::milliseconds timeout{};
  int64_t memory_limit_mb = 0;
  std::string prelude;  // The source that defines a case file's custom operators.
};

// A script that imports only torch and the standard library, and is also a case file.
std::string write_repro(const Finding& finding, const Environment& environment);

}  // namespace stridefuzz
