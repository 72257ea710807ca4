#pragma once

#include <string>

#include "oracle/compare/mismatch.h"

namespace stridefuzz {

// What hits are grouped by, and what minimising keeps.
struct Cause {
  // The first operator that diverges given eager's operands. Empty where the pipeline hides its
  // nodes, until minimising has narrowed the program down.
  std::string op;
  Kind kind = Kind::stride;
  // Where the rule at fault is not the operator's own: what else is needed, such as "aot_eager".
  std::string context;
  std::string signature;  // See Mismatch::signature.
  // What the id names in place of `op`, where the fault is in code that other operators use too.
  std::string shared_as;
  // The rest of the id, which tells two causes in one operator apart: "-meta", "-half-strided".
  std::string qualifiers;

  auto operator<=>(const Cause&) const = default;
};

// The context of an operator that is right given eager's operands, but is misled by a stride that
// is allowed to differ.
inline constexpr const char* kAfterSizeOneStride = "size1";

// "roll-stride". It leaves out an error's wording, which changes between releases.
std::string id_of(const Cause& cause);

// Whether a hit has its final id before anything is minimised.
bool is_settled_at_once(const Cause& cause);

}  // namespace stridefuzz
