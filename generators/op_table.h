#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "generators/draw.h"

namespace stridefuzz {

// To add an operator, put its name in a list in its family's file in ops/, or write a few lines
// there that draw its arguments. What it writes or aliases is read from its schema.
//
// An entry of the operator table says how to choose arguments, and nothing about results. It need
// not be exact: the generator runs the call eagerly, and draws again if PyTorch refuses it.
using DrawArgs = std::function<Args(Draw&)>;

// What else holds for an entry.
enum Trait : uint8_t {
  kInPlace = 1,        // The table derives an entry for add_.Tensor from add.Tensor,
  kOut = 2,            // and one for add.out.
  kNotNative = 4,      // The native pipeline refuses it.
  kFixedOperands = 8,  // A mutant must give it the very operands that were drawn.
  // It gets no special values and no large size: its result would be undefined, or take too long.
  kTameOperands = 16,
};

struct OpDef {
  std::string name;
  DrawArgs draw;
  int traits = 0;
};

// How the search treats a family's operators.
enum class FamilyKind : uint8_t {
  other,
  views,
  copies,
  writes,
  minor,  // The many pointwise operators, and in-place and out= forms, which share most of their
          // code.
  reductions,
  moves,         // They rearrange or pick elements.
  from_schemas,  // All that have no entry. A program has one only if it is asked for.
  custom,        // The same for a user's.
};

// The operators of one file in ops/. A family is picked by weight, then one of its members.
struct Family {
  std::string name;
  int weight = 0;
  int traits = 0;  // Of all members.
  FamilyKind kind = FamilyKind::other;
  bool is_heavy = false;  // Compiling one of its calls takes several times the usual.
  std::vector<OpDef> ops;

  // Adds operators that take the same arguments, named as aten_schema_name() takes them.
  void add(std::initializer_list<std::string_view> names, const DrawArgs& draw,
           int more_traits = 0);
};

const Family& views();
const std::vector<Family>& compute_families();

// Those that learn_schemas() has been told of. They are to be added before any other thread
// generates, and need an evaluator in the user's Python.
const Family& custom_family();
void add_custom_ops(const std::vector<std::string>& names);

// Whether the pipelines and the PyTorch under test have it. Policy::ops is not asked.
bool allows(const Policy& policy, const OpDef& op);
// Throws std::out_of_range for an operator that is not in the table.
const OpDef& op_named(const std::string& op);
// A family with no name for an operator that is not in the table.
const Family& family_of(const std::string& op);
inline bool is_in(FamilyKind kind, const std::string& op) { return family_of(op).kind == kind; }
inline bool has_heavy_call(const Program& program) {
  return std::ranges::any_of(program.calls, [](const Call& x) { return family_of(x.op).is_heavy; });
}

// The schema names of all that the generator can emit, sorted.
std::vector<std::string> op_names();
// Those of them that have an entry.
std::vector<std::string> table_op_names();
// Those that the name stands for, as names_op() takes it. A backward kernel that cannot be called
// alone stands for its forward.
std::vector<std::string> ops_matching(std::string_view name);

}  // namespace stridefuzz
