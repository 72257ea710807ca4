#pragma once

#include <string>

#include "oracle/minimise.h"

namespace stridefuzz {

// A minimised showing of a cause, with its blame settled.
struct Finding {
  Cause cause;
  Target target;
  Phase phase = Phase::forward;
  Mismatch evidence;
  Program program;
  std::string title;  // One sentence.

  std::string id() const { return id_of(cause); }
};

// Returns nothing if a caller of the program could not see the fault.
std::optional<Finding> make_finding(const Specimen& minimised);

}  // namespace stridefuzz
