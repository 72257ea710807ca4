#pragma once

#include "generators/dice.h"

namespace stridefuzz {

// The same calls on other inputs: each of sizes, dtypes, layouts and training changes in `percent`
// of the draws. Eager may refuse the result.
Program varied_example(Program example, Dice& dice, const Policy& policy, int percent);

// An input with given values is never expanded, since it could not hold them.
void lay_out(Input& input, Arrangement arrangement);

}  // namespace stridefuzz
