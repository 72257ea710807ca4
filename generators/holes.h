#pragma once

#include "generators/draw.h"
#include "generators/patterns.h"

namespace stridefuzz {

// A likely argument for a call whose latest tensor is `like`. Throws DeadEnd if there is none.
Arg guess(Draw& d, Hole hole, const std::optional<Value>& like);

}  // namespace stridefuzz
