#pragma once

#include <optional>
#include <string>
#include <vector>

#include "program/program.h"

// An evaluator runs a region's blocks in line, once. Tensors with the right sizes, dtype and
// aliasing stand in for what its delimiters name.
namespace stridefuzz {

// It is made of an earlier value, by these steps in this order.
struct StandIn {
  std::string value;
  std::optional<int64_t> sliced_dim;  // The first slice along it is taken.
  std::optional<Arg> copies;          // So many are stacked: a size.
  bool is_negated = false;
  bool is_cloned = false;
};

// For the results of the delimiter at this index.
std::vector<StandIn> stand_ins_at(const Program& program, size_t index);

// The call at this index, marked if a region round it turns autocast on.
Call with_autocast_of_block(const Program& program, size_t index);

}  // namespace stridefuzz
