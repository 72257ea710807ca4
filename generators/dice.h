#pragma once

#include <initializer_list>
#include <vector>

#include "generators/choices.h"
#include "generators/policy.h"
#include "program/layout.h"

namespace stridefuzz {

// The kinds of decision that need no knowledge of the program.
class Dice {
 public:
  explicit Dice(Choices& choices) : choices_(choices) {}

  // Both ends are included. An empty range gives `low`.
  int64_t between(int64_t low, int64_t high) {
    return high <= low ? low : low + choices_.below(high - low + 1);
  }
  bool chance(int percent) { return choices_.below(100) >= 100 - percent; }
  // With 0 it takes no choice, so what is switched off leaves a seed's programs as they are.
  bool sometimes(int percent) { return percent > 0 && chance(percent); }
  bool flag() { return choices_.below(2) == 1; }

  template <typename Option>
  const Option& one_of(const std::vector<Option>& options) {
    return options.at(between(0, std::ssize(options) - 1));
  }
  template <typename Option>
  Option one_of(std::initializer_list<Option> options) {
    return options.begin()[between(0, std::ssize(options) - 1)];
  }
  template <typename Option>
  const Option& weighted(const Weighted<Option>& options) {
    int64_t total = 0;
    for (const auto& option : options) total += option.second;
    int64_t left = choices_.below(total);
    auto option = options.begin();
    for (; left >= option->second; ++option) left -= option->second;
    return option->first;
  }

  Ints several(int64_t count, int64_t low, int64_t high);
  Ints permutation(int64_t count);
  Arrangement arrangement(int64_t rank, LayoutClass layout_class);

 private:
  Choices& choices_;
};

}  // namespace stridefuzz
