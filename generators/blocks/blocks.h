#pragma once

#include "generators/draw.h"

namespace stridefuzz {

// Fills an empty program with parts of models, one after the other on a stream of activations.
void add_blocks(Draw& d);

}  // namespace stridefuzz
