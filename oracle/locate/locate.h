#pragma once

#include "oracle/blame/judge.h"
#include "oracle/compare/local_tally.h"

// From a hit to the guilty code. A bug is a location and a kind of mismatch.
//
// locate.cpp tries each way of locating in turn. A new one must name the same location for every
// program that shows the bug, whatever the seed and the machine, or the bug gets several ids.
namespace stridefuzz {

struct Location {
  // The part of PyTorch, such as "decomposition" or "code generator". Empty if no code was found.
  std::string component;
  std::optional<std::string> file;
  std::optional<std::string> function;

  // A bug's id is SUBJECT-KIND, followed by the scope.
  std::string subject;
  std::vector<std::string> scope;

  std::optional<std::string> kernel;  // It is wrong on its own inputs.
  std::optional<CompilerStep> step;   // Inductor is right without it.
  // All programs run through this code, so it may well hold a bug for each of several operators.
  bool is_broad = false;

  void set_place(const Place& place) {
    file = place.file;
    function = place.function;
  }
};
STRIDEFUZZ_JSON(Location, component, file, function)

// "roll-stride". An id is stored and compared whole, and never taken apart.
std::string id_of(const Location& location, Kind kind);

// The hit's program is to have no needless call. In Inductor this takes a few compiles.
Location locate(Runner& runner, const Hit& minimised);

// Judges each of the program's graphs and kernels on its own inputs.
LocalTally tally_of(Runner& runner, const Program& program, const Target& target);

// Adds the generated kernel in which a wrong value arises, if there is one. Where no step of
// Inductor's was found guilty, that kernel is the component. The id stays as it is.
Location narrowed_to_kernel(Runner& runner, const Hit& minimised, Location location);

// Needs no minimising, and takes one compile if no pattern of Inductor's has matched.
std::optional<Location> locate_in_pattern(Runner& runner, const Hit& hit);

// As far as blaming has told already, which takes no run. `cause` is settled.
Location locate_by_blame(const Cause& cause, const Target& target, const std::optional<Rule>& rule);
Location locate_by_blame(const Hit& minimised);

// Leaves all the steps out of one compile. If the hit is then gone, returns those that it met.
std::vector<CompilerStep> curing_steps(Runner& runner, const Hit& hit,
                                       const std::vector<CompilerStep>& steps);

// The bug of which a minimised hit is only a symptom, if there is one.
std::optional<Hit> deeper_cause(Runner& runner, const Hit& minimised);

// Where the native pipeline disagrees with eager, LibTorch may be the one that is wrong. If PyTorch
// disagrees with itself in the same way, that is the finding. Python draws other data, on which
// the minimised program may be too near the tolerance, so the whole one is tried as well.
std::optional<Hit> shown_by_pytorch_alone(Runner& runner, const Hit& minimised,
                                          const Program& whole);

// The earliest of PyTorch's debugging backends that fails as the target does, or else the target.
Target first_failing_backend(Runner& runner, const Program& program, const Target& target,
                             Kind kind);

// The hit's cause, with its operator, its needs and the step that it is gone without filled in.
Cause settled_cause(const Hit& minimised, const std::optional<CompilerStep>& step = {});

// What the program has that the bug does not show without.
Needs needs_of(const Hit& minimised);

// Whether the difference rests on what PyTorch's docs warn against: the layout of an intermediate,
// or a write through reshape or expand.
bool is_caveat(const Hit& minimised);

}  // namespace stridefuzz
