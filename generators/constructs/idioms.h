#pragma once

#include "generators/draw.h"

namespace stridefuzz {

using Idiom = void (*)(Draw&);

// Attention, norms, embeddings and convolutions.
Weighted<Idiom> layer_idioms();
// Caches, optimizers, and other writes.
Weighted<Idiom> write_idioms();
// Constants, and calls that do nothing, which a compiler folds away.
Weighted<Idiom> folded_idioms();

}  // namespace stridefuzz
