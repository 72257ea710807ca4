#pragma once

#include <optional>

#include "laws/law.h"

// From calls that were seen to the law that they follow.
namespace stridefuzz::laws {

// One call's layouts.
struct Probe {
  std::vector<Geometry> operands;
  Geometry result;
};

bool follows(const Probe& probe, const Law& law);

// The first that all the probes follow. Nothing if there is none.
std::optional<Law> first_fitting(const std::vector<Law>& candidates,
                                 const std::vector<Probe>& probes);

// Whether the result has dimensions that could lie in another order.
bool is_telling(const Probe& probe);

}  // namespace stridefuzz::laws
