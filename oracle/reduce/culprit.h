#pragma once

#include "oracle/reduce/minimise.h"

// Blame from what minimising has left of a program.
namespace stridefuzz {

// The hit's cause, with its operator and its needs filled in.
Cause settled_cause(const Hit& minimised);

// What tells two causes in one operator apart.
Needs needs_of(const Hit& minimised);

// Whether the difference rests on the layout of an intermediate, which compilers do not promise.
bool is_caveat(const Hit& minimised);

}  // namespace stridefuzz
