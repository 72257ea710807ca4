#pragma once

#include <set>

#include "program/program.h"

namespace stridefuzz {

// What a program has besides its operators. In a minimised one, it is what the bug needs.
enum class Need : uint8_t {
  shared,  // Inputs share storage.
  after_break,
  no_grad,
  autocast,
  conj,
  neg,
  again,  // A second call, with other inputs.
  complex,
  float64,
  half,
  integer,
  strided,  // An input or a tangent is not contiguous.
  data,     // A case's own values.
  write,
  backward,
};
using Needs = std::set<Need>;

struct NeedInfo {
  Need need;
  std::string_view name;       // Ids and known.txt hold it.
  std::string_view condition;  // How a finding's condition says it, for a circumstance.
};

// In the order in which an id lists them.
const std::vector<NeedInfo>& need_table();

// Shared storage, marks on calls, and lazy bits.
Needs circumstances_of(const Program& program);

// Nothing for float32, and for an index or a mask.
std::optional<Need> dtype_class_of(const Input& input);

bool has_strided_operand(const Program& program);

}  // namespace stridefuzz
