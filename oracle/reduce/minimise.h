#pragma once

#include <functional>

#include "oracle/blame/judge.h"

namespace stridefuzz {

enum class Depth : uint8_t {
  structure,  // Only which calls there are, which is enough to settle the blame.
  full,
};

// Simplifies the program for as long as the oracle finds the same cause in it. `may_go_on` is
// asked before each check, and `is_wanted` of each simpler hit.
Hit minimise(Runner& runner, Hit hit, const std::function<bool()>& may_go_on,
             Depth depth = Depth::full, const std::function<bool(const Hit&)>& is_wanted = {});

CompilerOptions options_needed_by(const Hit& minimised);

}  // namespace stridefuzz
