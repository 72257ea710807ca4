#pragma once

#include "generators/caller.h"

// What a program can have besides single calls. Those that add calls throw DeadEnd, as an entry of
// the operator table does.
namespace stridefuzz {

// A few calls as models have them, with every parameter drawn.
void add_idiom(Draw& d);
// One of those that write.
void add_write_idiom(Draw& d);
// Arithmetic on ranges, a call that repeats the last, or one on constants.
void add_rewritable(Draw& d);
// One kind of loop, such as a broadcast, a mask or a reduction, on what the last has given.
void add_loop(Draw& d);
// Arithmetic on sizes and Python numbers, or sizes that depend on data.
void add_numbers(Draw& d);
void add_region(Draw& d, Caller& caller);
void add_random(Draw& d);

// These follow the last call. One writes to its result or its operand, and reads the other.
void probe_aliasing(Draw& d);
// This one writes the result into an operand, which a compiler then tries to compute in place.
void probe_write_back(Draw& d);
// Zero and negative zero compare as equal, so this makes the difference show.
void probe_sign_of_zero(Draw& d);

// These change a finished program. With the first, its first call gets other dtypes, layouts and
// storages than the later ones.
void prepend_other_call(Program& program, Dice& dice);
void make_inputs_subclasses(Program& program, Dice& dice);

// A whole program whose last call is a near miss that eager rejects, if one is found.
std::optional<Program> with_rejected_call(Draw& d, Caller& caller);

}  // namespace stridefuzz
