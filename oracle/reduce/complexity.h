#pragma once

#include <cstdint>

#include "program/program.h"

namespace stridefuzz {

// The one definition of "simpler". Earlier fields count first.
struct Complexity {
  int64_t calls = 0;
  int64_t tangents = 0;
  int64_t bindings = 0;
  int64_t outputs = 0;
  int64_t circumstances = 0;
  int64_t operators = 0;  // Calls that are not the plainest of their kind.
  int64_t inputs = 0;
  int64_t dimensions = 0;
  int64_t layouts = 0;
  int64_t sizes = 0;
  int64_t data = 0;
  int64_t arguments = 0;

  auto operator<=>(const Complexity&) const = default;
};

Complexity complexity_of(const Program& program);

}  // namespace stridefuzz
