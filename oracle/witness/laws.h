#pragma once

#include "oracle/compare/observation.h"

// The few laws by which eager lays out most results. docs/findings.md lists them.
namespace stridefuzz {

// One call's layouts. A backward's operands are the incoming gradient, the forward's result, and
// then the forward's operands.
struct LayoutProbe {
  std::vector<Geometry> operands;
  Geometry result;
};

struct Law {
  std::string name;   // "contiguous"
  std::string words;  // "returns contiguous"
};

// The first law that all the probes follow. Nothing if there is none.
std::optional<Law> law_fitting(const std::vector<LayoutProbe>& probes, Phase phase);

// Whether the result has dimensions that could lie in another order.
bool is_telling(const LayoutProbe& probe);

}  // namespace stridefuzz
