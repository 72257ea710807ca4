#pragma once

#include "fuzz/bugs/bugs.h"
#include "oracle/reduce/minimise.h"

// The first steps of triage, which tell what bug a hit is: locate, bucket and minimise. Every
// command takes its hits through them.
namespace stridefuzz {

// How soon minimising ends, after which the hit goes on as it is.
enum class Haste : uint8_t { none, usual, pressed, crowded };

struct IdentifyOptions {
  // A hit may be taken for a bug on what its program holds, before it has been minimised.
  bool guesses = true;
  Haste haste = Haste::usual;
  // The blamed operator is to be one that the program calls, since its owner is to hear of it.
  bool keeps_own_operators = false;
  bool doubts_libtorch = true;  // No fault of the native pipeline has been switched on.
  // Once this is false, the hit is handed back as far as it has come.
  std::function<bool()> may_go_on = [] { return true; };
  // Whether a hit is none of the run's business. `is_settled`: its cause names all that it will.
  std::function<bool(const Hit&, const Cause&, bool is_settled)> is_passed_over;
  // For a hit that is to be minimised: what each simpler one must satisfy.
  std::function<std::function<bool(const Hit&)>(const Hit&, Depth)> constraint;
};

struct Identified {
  enum class Outcome : uint8_t { old_bug, new_bug, passed_over, interrupted };

  Outcome outcome = Outcome::old_bug;
  std::string id;
  Hit hit;
  Location location;
  std::optional<Trigger> trigger;  // The hit's, if its bug did not have it.
};

// Tells a hit's bug with no run, where that can be done. The hit is then counted.
std::optional<Bugs::Bucket> recognised(Bugs& bugs, const Hit& hit, bool guesses);

// Tells it with one compile, which leaves the guilty steps of Inductor's known bugs out.
std::optional<Bugs::Bucket> recognised_by_step(Runner& runner, Bugs& bugs, const Hit& hit);

// Only a new bug, or a trigger that may be one, is minimised in full.
Identified identify(Runner& runner, Bugs& bugs, Hit hit, const IdentifyOptions& options);

}  // namespace stridefuzz
