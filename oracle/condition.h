#pragma once

#include "oracle/minimise.h"

namespace stridefuzz {

// When the fault shows: "the input is channels_last; any float dtype". All that is left in a
// minimised program is needed, and other dtypes are tried where that is cheap.
std::string condition_of(Runner& runner, const Specimen& minimised);

}  // namespace stridefuzz
