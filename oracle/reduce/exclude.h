#pragma once

#include <set>

#include "oracle/blame/judge.h"

namespace stridefuzz {

// What a program is to be rid of, so that a pipeline gets past a known bug in it.
struct Exclusions {
  std::set<size_t> calls;
  bool backward = false;

  void add(const Hit& hit, const Program& program);
  bool empty() const { return calls.empty() && !backward; }
};

// The program without the calls of these operators, and those that need their results. It is not
// run for that, since they may kill eager. Nothing if no call is left.
std::optional<Program> without_operators(const Program& program, const std::set<std::string>& ops);

// The rest of the program, with an input like it in place of each result that is gone. Nothing if
// no valid program is left.
std::optional<Program> without(Runner& runner, const Program& program, const Exclusions& exclusions,
                               const Target& target);

}  // namespace stridefuzz
