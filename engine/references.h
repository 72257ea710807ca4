#pragma once

#include "engine/outcome.h"

namespace stridefuzz {

std::vector<double> numbers_of(const at::Tensor& tensor);

// Fills in Values::references, or leaves them empty if the program cannot run in float64.
// `eager` has every node.
void add_references(std::map<Site, Values>& values, const Occasion& occasion, const Outcome& eager);

}  // namespace stridefuzz
