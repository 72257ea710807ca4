#pragma once

#include "oracle/blame/judge.h"

namespace stridefuzz {

// What a program is made of.
struct Ingredients {
  std::set<std::string> ops;
  Needs needs;
  std::set<std::string> options;  // Of PyTorch's.

  bool includes(const Ingredients& other) const {
    return std::ranges::includes(ops, other.ops) && std::ranges::includes(needs, other.needs) &&
           std::ranges::includes(options, other.options);
  }
  bool operator==(const Ingredients&) const = default;
};

Ingredients ingredients_of(const Program& program);
// One word, as known.txt holds it.
std::string to_text(const Ingredients& ingredients);
Ingredients parse_ingredients(const std::string& text);

// How a cause shows before minimising: a symptom, in a program with the ingredients that minimising
// could not remove. Another such program is likely to show the same cause.
struct Pattern {
  std::string pipeline;  // This build may lack it.
  bool dynamic = false;
  std::string symptom;
  Ingredients essentials;

  bool operator==(const Pattern&) const = default;
};

// What the guilty operator needs. Nothing if the bug is in code that others share.
std::optional<OperandCondition> condition_needed_by(const Hit& minimised);
// Whether the hit has calls of the conditions' operator, and none of them meets any.
bool is_outside(const Hit& hit, const std::vector<OperandCondition>& conditions);

std::string symptom_of(const Hit& hit);
// `minimised` is what has become of `seen`.
Pattern pattern_of(const Hit& seen, const Hit& minimised);

// One word, as known.txt holds it. Reading it throws std::domain_error.
std::string to_text(const Pattern& pattern);
Pattern parse_pattern(const std::string& text);

}  // namespace stridefuzz
