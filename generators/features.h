#pragma once

#include <cstdint>
#include <vector>

#include "generators/draft.h"

namespace stridefuzz {

// Something that a program reaches, as a hash. Campaign folders hold these, so what one
// means does not change: that includes the numbers of Kind and of LayoutClass, and families' names.
struct Feature {
  enum class Kind : uint8_t {
    op = 0,      // An operator in a phase,
    layout = 1,  // with an operand's layout class, an argument or a construct,
    cell = 2,    // and with the operand's dtype too.
    pair = 3,    // An operator and the one that made its operand.
    chain = 4,   // Three calls in a row, by family; views by name. Or two arguments of a call.
    write = 5,   // A write, or a use of memory before or after one, by how the memory is reached.
  };
  static constexpr uint64_t kKinds = 6;

  uint64_t bits = 0;

  Kind kind() const { return static_cast<Kind>(bits % kKinds); }
  // It is about an operator that the table calls minor.
  bool is_minor() const { return bits / kKinds % 2 == 1; }
  auto operator<=>(const Feature&) const = default;
};

using Features = std::vector<Feature>;

Features features_from(const std::vector<uint64_t>& bits);

// No feature is there twice. The first call of `aim` also gives the kinds of its arguments.
Features features_of(const Draft& draft, bool has_backward, const std::string& aim = "");
// Those of a call that eager rejects.
Features features_of(const Call& rejected);

}  // namespace stridefuzz
