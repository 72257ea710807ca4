#pragma once

#include "oracle/compare/observation.h"

namespace stridefuzz {

enum class OperandTrait : uint8_t { permuted, gaps, expanded, offset, size1, empty, other_dtype };
STRIDEFUZZ_ENUM(OperandTrait, permuted, gaps, expanded, offset, size1, empty, other_dtype)

// What a call is given. Of a minimised program's guilty call, it is what the bug needs.
struct OperandCondition {
  static constexpr size_t kAnyRank = 64;

  std::string op;
  std::set<OperandTrait> traits;   // Some operand has each.
  size_t rank = 0;                 // The highest among the operands.
  size_t highest_rank = kAnyRank;  // Beyond it, the bug was seen to be gone.
  std::string wording;             // A digest of the error, if it is one.

  // The same error from the same operator is taken for the same bug, whatever its operands are.
  bool is_met_by(const OperandCondition& call) const;
  bool operator==(const OperandCondition&) const = default;
};

using Operands = std::vector<std::optional<TensorFacts>>;

OperandCondition condition_met_by(const std::string& op, const Operands& operands);
// For each of the program's calls.
std::vector<OperandCondition> conditions_met_in(const Program& program, const FactsByRole& eager);

// For an id: "rank3-expanded".
std::string words_of(const OperandCondition& condition);

// One word, as known.txt holds it. Reading it throws std::domain_error.
std::string to_text(const OperandCondition& condition);
OperandCondition parse_operand_condition(const std::string& text);

}  // namespace stridefuzz
