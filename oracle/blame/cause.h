#pragma once

#include <set>
#include <string>
#include <variant>

#include "oracle/compare/mismatch.h"
#include "program/regions.h"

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
  special,  // An input has its elements from a list.
  number,
  subclass,
  wrapper,
  at_first,
  captured,
  seeded,
  checkpoint,
  autocast_block,
  cond,
  while_loop,
  scan,
  vmap,
  grad,
  jvp,
  function,
};
using Needs = std::set<Need>;

struct NeedInfo {
  Need need;
  std::string_view name;       // Ids and known.txt hold it.
  std::string_view condition;  // How a finding's condition says it, for a circumstance.
  std::optional<RegionKind> region;
};

// In the order in which an id lists them.
const std::vector<NeedInfo>& need_table();

std::string name_of(Need need);
// Whether it is a matter of an input's values, dtype or layout.
bool is_of_data(Need need);

// Marks on calls, regions, and all of an input but its dtype, sizes and layout.
Needs circumstances_of(const Program& program);

// Nothing for float32, and for an index or a mask.
std::optional<Need> dtype_class_of(const Input& input);

bool has_strided_operand(const Program& program);

// The circumstances, the classes of dtype, and whether an operand is not contiguous.
Needs needs_met_by(const Program& program);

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
enum class Mechanism : uint8_t {
  pointwise,
  write,
  resize,
  inplace_view,
  saved_tensor,
  unused_output
};

// What a hit is blamed on, and what minimising keeps. Once it is settled, it describes a trigger.
struct Cause {
  // The first operator that diverges given eager's operands. None where the pipeline hides its
  // nodes, until minimising has narrowed the program down.
  std::optional<std::string> op;
  Kind kind = Kind::stride;
  std::variant<std::monostate, WholePipeline, AfterSizeOneStride> context;
  Signature signature;
  // Set if the bug is in code that other operators use too: a mechanism, or a rule by its name.
  std::optional<std::variant<Mechanism, std::string>> shared;
  bool in_meta_kernel = false;  // As opposed to a decomposition of the same name.
  Needs needs;
  std::set<std::string> options;     // Of PyTorch's, those that it needs.
  std::optional<CompilerStep> pass;  // Without it, the bug is gone.
  std::string variant;  // What its operands are like, if another trigger has the id without that.
  bool names_overload = true;  // A backend mostly treats an operator's overloads in one place.
  bool names_needs = true;     // A user's fake kernel is one function, whatever it is wrong for.
  bool on_cuda = false;        // Its rules and kernels are others than the CPU's.

  bool is_in_rule() const { return std::holds_alternative<std::monostate>(context); }
  bool operator==(const Cause&) const = default;
};

// The name of a trigger, or of a symptom if the cause is not settled: "tanh-value-half". Users have
// stored these, so what it gives for a cause never changes.
std::string id_of(const Cause& cause);

// The parts that the ids of triggers and of bugs are made of.
std::string subject_of(const Cause& cause);
std::vector<std::string> scope_of(const Cause& cause);
std::string joined_id(std::string subject, Kind kind, const std::vector<std::string>& scope);
std::string as_word(std::string name);
inline std::string word_of_option(const std::string& name) {
  return name.substr(name.rfind('.') + 1);
}
inline constexpr const char* kCudaWord = "cuda";

// Whether a hit has its final id before anything is minimised.
bool is_settled_at_once(const Cause& cause);

}  // namespace stridefuzz
