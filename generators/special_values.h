#pragma once

#include "generators/dice.h"
#include "program/arg.h"

// The numbers at which algebra, or a compiler's choice of strategy, breaks.
namespace stridefuzz {

// A few, for Input::among.
Args special_values(Dice& dice, DType dtype, bool positive);
// For a call on a tensor of that dtype. It may lie beyond the dtype.
Arg special_scalar(Dice& dice, DType dtype);
// At, or just beside, a vector's width, a tile's size, or a limit for unrolling or splitting a
// loop.
int64_t size_at_threshold(Dice& dice);

}  // namespace stridefuzz
