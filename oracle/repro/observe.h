#pragma once

#include "oracle/witness/finding.h"
#include "program/python_template.h"

namespace stridefuzz {

// For the function observe() of a script, which runs the subject and returns what differs.
Holes holes_of_observe(const Finding& finding);

}  // namespace stridefuzz
