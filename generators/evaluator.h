#pragma once

#include <optional>
#include <vector>

#include "generators/value.h"
#include "program/program.h"

namespace stridefuzz {

// Other data, in another PyTorch, must stay clear of overflow and of a logarithm's pole too.
inline constexpr double kLargestModerate = 1e4;
inline constexpr double kLeastPositive = 0.01;

// Runs a program eagerly, under every binding, while it is being built. This is why the operator
// table needs no shape rules.
class Evaluator {
 public:
  struct Results {
    std::vector<std::string> names;  // Of all results, even those that are not tensors.
    bool unpacks = false;
    std::vector<Value> tensors;  // Each one's `storage` is an operand that it aliases, or empty.
  };

  virtual ~Evaluator() = default;

  // Forgets everything, then runs a program all of whose calls it has accepted before.
  virtual void restart(const Program& program) = 0;
  virtual Value define_last_input(const Program& program) = 0;
  // The call has one result name, from which the names of several are derived. Returns nothing if
  // eager refuses the call, or its results are larger than `max_elements`. A refused call may
  // have written to its operands.
  virtual std::optional<Results> run_last_call(const Program& program, int64_t max_elements) = 0;
  virtual bool backward_runs(const Program& program) = 0;
};

}  // namespace stridefuzz
