#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "oracle/target.h"

namespace stridefuzz {

// The targets for program number `index`. The cheapest gets every program, and one that costs n
// times as much gets every n-th, so that each takes about the same share of the time.
inline std::vector<Target> targets_for(uint64_t index, const std::vector<Target>& targets) {
  const int cheapest = std::ranges::min(targets, {}, &Target::cost).cost();
  std::vector<Target> chosen;
  for (const Target& target : targets) {
    if (index % ((target.cost() + cheapest - 1) / cheapest) == 0) chosen.push_back(target);
  }
  return chosen;
}

}  // namespace stridefuzz
