#pragma once

#include "oracle/blame/judge.h"

namespace stridefuzz {

// Minimising ends at zeros, which nobody would write: a window of size 0, a pad of nothing,
// movedim(0, 0), a negative variance. This takes each back to a usual value, if the cause stays.
Hit with_natural_values(Runner& runner, Hit minimised,
                        const std::function<bool(const Hit&)>& is_wanted);

}  // namespace stridefuzz
