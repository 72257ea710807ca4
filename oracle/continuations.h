#pragma once

#include <string>
#include <vector>

#include "oracle/mismatch.h"

namespace stridefuzz {

// A program with a few more calls, which rely on what a pipeline gets wrong in it.
struct Continuation {
  Program program;
  const char* words = "";      // What those calls are, for a report.
  bool stops_tracing = false;  // If it fails, it does so before any backend runs.
  bool is_caveat = false;      // It observes the layout of an intermediate.
};

// For wrong strides, a wrong offset or wrong aliasing. The most convincing come first.
std::vector<Continuation> continuations_of(const Program& program, const Mismatch& evidence);

}  // namespace stridefuzz
