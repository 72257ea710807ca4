#pragma once

#include "oracle/locate/locate.h"

namespace stridefuzz {

// A GPU has rules and kernels of its own.
inline Location on_device_of(const Hit& hit, Location location) {
  if (hit.cause.on_cuda) location.scope.emplace_back(kCudaWord);
  return location;
}

// Leaves Inductor's steps out, the narrowest kind first, until the hit is gone. PyTorch's
// CompilerBisector does that by number, which would name no code.
std::optional<Location> locate_in_inductor(Runner& runner, const Hit& minimised);

}  // namespace stridefuzz
