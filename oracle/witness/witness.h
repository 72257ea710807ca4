#pragma once

#include <functional>
#include <string>
#include <vector>

#include "oracle/compare/mismatch.h"
#include "oracle/witness/finding.h"

namespace stridefuzz {

// Looks for a program in which the finding's cause gives wrong values or an error under
// torch.compile. Those that rest on no caveat come first. `holds` has the last word on each.
using Holds = std::function<bool(Witness&)>;
std::optional<Witness> find_witness(Runner& runner, const Finding& finding, const Holds& holds);

// Tries a finding or its witness under default torch.compile, if it was shown with more than that.
std::optional<Witness> by_default_compile(Runner& runner, const Finding& finding,
                                          const Holds& holds);

// A program on which eager disagrees with itself, and in the way in which the pipeline does with
// it. It is yet to be confirmed.
std::optional<Witness> arbitrate(Runner& runner, const Finding& finding);

// A program with a few more calls, which rely on what a pipeline gets wrong in it.
struct Continuation {
  Program program;
  const char* words = "";      // What those calls are, for a report.
  bool stops_tracing = false;  // If it fails, it does so before any backend runs.
  bool is_caveat = false;      // It observes the layout of an intermediate.
};

// For wrong strides, a wrong offset or wrong aliasing. The most convincing come first.
std::vector<Continuation> continuations_of(const Program& program, const Mismatch& evidence);

// When the bug shows: "the input is channels_last; any float dtype". All that is left in a
// minimised program is needed, and other dtypes are tried where that is cheap.
std::string condition_of(Runner& runner, const Hit& minimised);

// condition_needed_by(), with the highest rank at which the bug shows, where that can be tried.
std::optional<OperandCondition> operand_condition_of(Runner& runner, const Hit& minimised);

}  // namespace stridefuzz
