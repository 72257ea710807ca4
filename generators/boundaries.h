#pragma once

#include "generators/draw.h"
#include "generators/schemas.h"

namespace stridefuzz {

// Moves some of the arguments that an entry has drawn to where a rule is likely to branch: left
// out, zero, one, negative, at and past a size, or equal to another. Eager refuses what is invalid.
Args at_boundaries(Args args, const Schema& schema, Draw& d);

// What kind of value each argument of the call has, in words that name its parameter. A list may
// have several kinds.
std::vector<std::string> kinds_of_arguments(const Call& call, const Draft& draft);

}  // namespace stridefuzz
