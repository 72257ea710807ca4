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
  bool caveat = false;
  // If only a case file as written shows it: that file's source. `program` is then its outline.
  std::string case_source;

  std::string id() const { return id_of(cause); }
};

std::string title_of(const Finding& finding, std::string_view culprit);

// Returns nothing if a caller of the program could not see the fault.
std::optional<Finding> make_finding(const Specimen& minimised);

}  // namespace stridefuzz
