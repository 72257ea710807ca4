#pragma once

#include "oracle/scenarios/minimise.h"

namespace stridefuzz {

enum class Shows : uint8_t { bug, nothing, unclear };

struct CaseChecks {
  std::function<std::vector<Fragment>(const Scenario&)> outline;
  std::function<Shows(const std::string&)> run;
  std::function<bool()> may_go_on;
};

// Lines are those of the file as the user wrote it.
struct MinimisedCase {
  std::string source;
  std::set<size_t> lines;  // Those that are left.
  // The last statement that is there for its effect, and without which the case agrees with eager.
  std::optional<size_t> guilty_line;
};

// Nothing unless the source as it is shows the bug.
std::optional<MinimisedCase> minimise_case(const std::string& source, const CaseChecks& checks);

}  // namespace stridefuzz
