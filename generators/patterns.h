#pragma once

#include "generators/choices.h"
#include "generators/evaluator.h"
#include "generators/features.h"
#include "generators/policy.h"

namespace stridefuzz {

// An argument that a pattern leaves open.
enum class Hole : uint8_t { tensor, tensors, index, integer, integers, number, boolean, dtype };

// Calls that a compiler looks for, in order to put others in their place.
struct CompilerPattern {
  std::string name;
  // If there are holes, each is an input here. Its options are those that the pattern needs.
  Program program;
  std::map<std::string, Hole> holes;
  bool is_example = false;  // Its inputs are only one choice among many that would do.
};

// A near miss differs from a pattern in one way that a compiler may forget to check. The likeliest
// has two values where the pattern has one twice, or else optional arguments.
enum class NearMiss : uint8_t { none, likeliest, any };

// A program that spells the pattern, as far as eager accepts any guess at its holes.
Program program_around(const CompilerPattern& pattern, NearMiss near_miss, Choices& choices,
                       Evaluator& evaluator, Policy policy = {}, Features* reached = nullptr);

}  // namespace stridefuzz
