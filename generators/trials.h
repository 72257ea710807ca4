#pragma once

#include "generators/dice.h"
#include "program/program.h"

namespace stridefuzz {

// With so many, a program gets every kind of values, special ones too.
inline constexpr int kEveryTrial = 26;

// A trial is the program with other values in its inputs, or with other sizes, so its compiled code
// can be called again. The extreme values come last. One with other sizes keeps the first binding,
// for which the code was compiled.
std::vector<Program> trials_of(const Program& program, int count, bool varies_sizes, Dice& dice);

// Whether an input has values that are huge, tiny or not finite.
bool has_extreme_values(const Program& program);

}  // namespace stridefuzz
