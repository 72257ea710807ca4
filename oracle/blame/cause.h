#pragma once

#include <string>
#include <variant>

#include "oracle/blame/needs.h"
#include "oracle/compare/mismatch.h"

namespace stridefuzz {

// Where a bug is, if it is not in its operator's own rule.
struct WholePipeline {
  const Pipeline* pipeline = nullptr;
  Phase phase = Phase::forward;
  std::string case_name;  // Of the case file that shows it only as it is written, if so.

  bool operator==(const WholePipeline&) const = default;
};
// The operator is right given eager's operands, but is misled by a stride that may differ.
struct AfterSizeOneStride {
  bool operator==(const AfterSizeOneStride&) const = default;
};

// Code that any operator runs, if it is called in a certain way.
enum class Mechanism : uint8_t { pointwise, write, resize, inplace_view, saved_tensor };

// What hits are grouped by, and what minimising keeps.
struct Cause {
  // The first operator that diverges given eager's operands. None where the pipeline hides its
  // nodes, until minimising has narrowed the program down.
  std::optional<std::string> op;
  Kind kind = Kind::stride;
  std::variant<std::monostate, WholePipeline, AfterSizeOneStride> context;
  Signature signature;
  // Set if the bug is in code that other operators use too: a mechanism, or a rule by its name.
  std::optional<std::variant<Mechanism, std::string>> shared;
  // These tell two causes in one operator apart.
  bool in_meta_kernel = false;  // As opposed to a decomposition of the same name.
  Needs needs;

  bool is_in_rule() const { return std::holds_alternative<std::monostate>(context); }
  bool operator==(const Cause&) const = default;
};

// "roll-stride". It leaves out an error's wording, which changes between releases. An id is stored
// and compared whole, and never taken apart. One that changes needs an entry in
// fuzz/store/aliases.cpp.
std::string id_of(const Cause& cause);

// Whether a hit has its final id before anything is minimised.
bool is_settled_at_once(const Cause& cause);

}  // namespace stridefuzz
