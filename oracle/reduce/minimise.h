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

// The bug of which a minimised hit is only a symptom, if there is one.
std::optional<Hit> deeper_cause(Runner& runner, const Hit& minimised);

// Where the native pipeline disagrees with eager, LibTorch may be the one that is wrong. If PyTorch
// disagrees with itself in the same way, that is the finding. Python draws other data, on which
// the minimised program may be too near the tolerance, so the whole one is tried as well.
std::optional<Hit> shown_by_pytorch_alone(Runner& runner, const Hit& minimised,
                                          const Program& whole);

// The hit's cause, with its operator and its needs filled in.
Cause settled_cause(const Hit& minimised);

// What tells two causes in one operator apart.
Needs needs_of(const Hit& minimised);
CompilerOptions options_needed_by(const Hit& minimised);

// Whether the difference rests on what PyTorch's docs warn against: the layout of an intermediate,
// or a write through reshape or expand.
bool is_caveat(const Hit& minimised);

}  // namespace stridefuzz
