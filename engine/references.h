#pragma once

#include "engine/outcome.h"

namespace stridefuzz {

std::vector<double> numbers_of(const at::Tensor& tensor);

// Fills in Values::references until they explain every difference, or leaves them empty if the
// program cannot run in float64. `eager` has every node.
void add_references(Run& run, const Invocation& invocation, const Outcome& eager);

bool has_wrong_value(const Run& run);

}  // namespace stridefuzz
