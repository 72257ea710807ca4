#pragma once

#include <string>
#include <vector>

#include "oracle/compare/observation.h"
#include "program/program.h"

namespace stridefuzz {

// A case file in our own terms.
struct Imported {
  // Programs that make its calls on random data: one for each way to lay out its tangents, and,
  // where its bindings do not fit one program, for each binding.
  std::vector<Program> programs;
  // The first of them, on other layouts and sizes.
  std::vector<Program> variations;
  // Why there are none.
  std::string why_not;
  // For each way to lay out the tangents, a stand-in for the case as it is written. It tells only
  // which inputs share storage or need a gradient, the calls if they are known, and the tangents.
  std::vector<Program> outlines;
  bool makes_own_tangents = false;
};

Imported import_recordings(const std::vector<Recording>& recordings);

Provenance provenance_of(const RecordedCall& call);

// Programs of a few calls each, in the recording's order and at its sizes, for a case that is too
// large for one. Together they have every run of calls that it has, once. Calls that are random, or
// whose size depends on data, are left out. Later calls get inputs in place of their results.
struct Parts {
  std::vector<Program> programs;
  size_t calls_left_out = 0;  // Of those that are like no earlier one.
};
Parts parts_of(const Recording& recording, bool with_backward);
// One of those, with a tangent for each output that takes one. Nothing if eager rejects it.
std::optional<Program> as_eager_takes_it(Runner& runner, Program part);

// Programs that keep what only a compiler takes, and the values that the case has chosen. None if
// the recordings have no such thing.
std::vector<Program> import_constructs(const std::vector<Recording>& recordings);

// Dynamo may order a graph's inputs by their names or by their use, and some bugs need one order.
// Returns nothing if that is the program's order already, or its inputs cannot be moved.
std::optional<Program> with_inputs_in_order_of_use(Program program);

// An imported program, with other layouts and another batch size for the case's arguments: those of
// x0, x1... below `arguments`. One with a custom operator gets more, and other calls around that.
// Eager may refuse any of them.
std::vector<Program> variations_of(const Program& program, size_t arguments);

// Runs of a few calls from a large program, with its sizes made small, for a generator to start
// from. A call whose arguments restate a product of sizes may no longer fit.
std::vector<Program> excerpts_of(Runner& runner, const Program& program);

}  // namespace stridefuzz
