#pragma once

#include "fuzz/workers/workers.h"

namespace stridefuzz {

// The user's operators that --ops names, and how each can be called.
struct CustomOperators {
  std::vector<std::string> ops;
  std::set<std::string>
      undrawn;  // Of those, the ones that are not to be called from their schemas.
  std::vector<CompilerPattern> examples;        // The user's, and rare calls that eager has taken.
  std::map<std::string, std::string> uncalled;  // By operator: why no valid call was found.
  std::vector<Program> fatal;                   // Calls that have killed the worker.

  // Has the generator call them.
  Policy added_to(Policy policy) const;
};

// Whether only an --import could define it.
bool names_custom_op(const std::string& name);

// Each custom call among those that _worker/operators/custom_operators.py has recorded, as a
// program.
std::vector<CompilerPattern> examples_of(const Json& recorded);

// Tries calls until eager takes some, for each operator that has no example. That takes at most a
// third of the campaign's `time`. Only one job may do this, before the others generate. Throws
// UsageError for a name that stands for no operator.
CustomOperators learn_custom_operators(Workers& workers, const std::vector<std::string>& names,
                                       std::vector<CompilerPattern> examples, const Policy& policy,
                                       uint64_t seed,
                                       std::optional<std::chrono::milliseconds> time);

}  // namespace stridefuzz
