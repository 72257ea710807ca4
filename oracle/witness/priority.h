#pragma once

#include "oracle/witness/finding.h"

// Which findings PyTorch's maintainers would take up. docs/findings.md has the rules, and theirs.
namespace stridefuzz {

enum class Priority : uint8_t { low, high };
STRIDEFUZZ_ENUM(Priority, low, high)

struct Ranking {
  Priority priority = Priority::low;
  std::string reason;
};

// What the most ordinary script of a finding does.
struct Harm {
  Severity severity = Severity::metadata;
  Reach reach = Reach::internal;
  bool is_in_deployed_mode = false;  // For a reach beyond the default.
  bool is_simulated = false;
  Program program;
  bool is_beyond_numbers = false;  // The right value is NaN or infinite.
};

Ranking rank(const Harm& harm);
Ranking rank(const Finding& finding);

}  // namespace stridefuzz
