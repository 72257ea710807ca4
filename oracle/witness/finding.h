#pragma once

#include <string>

#include "oracle/compare/local_error.h"
#include "oracle/locate/locate.h"
#include "oracle/witness/subject.h"
#include "program/python.h"

namespace stridefuzz {

// How a script is written. Each part is kept only if the script still fails with it.
struct ScriptForm {
  Spellings public_calls;
  bool is_public = false;               // No call of ATen's is left without one.
  bool has_default_tolerances = false;  // It then also has a float64 baseline.
  bool compiles_by_default = false;     // torch.compile gets no `dynamic`.
  std::string log;                      // What it has printed in a fresh process.
};

// The most ordinary code that was shown to go wrong, the most ordinary first.
enum class Reach : uint8_t { eager, default_compile, option, other_backend, internal };
NLOHMANN_JSON_SERIALIZE_ENUM(Reach, {{Reach::internal, "internal"},
                                     {Reach::eager, "eager"},
                                     {Reach::default_compile, "default"},
                                     {Reach::option, "option"},
                                     {Reach::other_backend, "other_backend"}})

struct LayoutLaws {
  std::optional<std::string> eager;
  std::optional<std::string> rule;
  std::string note;  // "eager keeps the operands' order; the rule returns contiguous"
};

// A program in which a finding's cause gives wrong values or an error under torch.compile, or in
// eager alone.
struct Witness {
  Program program;
  Target target;
  Mismatch evidence;
  std::string words;  // What it adds to the finding's program.
  bool is_caveat = false;
  ScriptForm form;
};

// Of so many runs of a repro, each in a fresh process.
struct FailureRate {
  int failures = 0;
  int tries = 0;
};

enum class Severity : uint8_t {
  crash,
  wrong_values,
  error,
  caveat,
  precision,
  metadata,
  missing_check
};
NLOHMANN_JSON_SERIALIZE_ENUM(Severity, {{Severity::metadata, "metadata"},
                                        {Severity::missing_check, "missing check"},
                                        {Severity::precision, "precision"},
                                        {Severity::caveat, "caveat"},
                                        {Severity::error, "error"},
                                        {Severity::wrong_values, "wrong values"},
                                        {Severity::crash, "crash"}})

// The gravest has the least. What is silent is graver than what is loud.
ptrdiff_t rank_of(Severity severity);

// A hit that is minimised and has its blame settled, with all that its report says.
struct Finding {
  Cause cause;
  Target target;
  Phase phase = Phase::forward;
  Mismatch evidence;
  Subject subject;
  std::string id;     // Its bug's.
  std::string title;  // One sentence.
  Location location;
  bool caveat = false;
  bool needs_prelude = false;  // It shows only after what the case file does on being loaded.

  // The first stage that diverges, and the operator's rule there if that is in Python.
  std::string stage;
  std::optional<Place> rule;
  std::string condition;
  std::optional<OperandCondition> operand_condition;
  std::optional<Witness> witness;
  const Pipeline* first_backend = nullptr;  // Of torch.compile, in which it or its witness fails.
  bool is_simulated = false;
  std::optional<FailureRate> flaky;
  MinimisingCost minimising;
  std::optional<Origin> origin;
  ScriptForm form;
  std::optional<LayoutLaws> laws;
  bool is_eagers_fault = false;
  std::optional<LocalMismatch> local;  // It shows only if each step is judged on its own inputs.
  bool is_only_seen = false;           // It has shown in a watched command, and has no repro.

  bool is_own_witness() const {
    return target.pipeline->is_compiler() && (is_silent(cause.kind) || cause.kind == Kind::error);
  }
  bool rests_on_caveat() const { return caveat || (witness && witness->is_caveat); }
  std::optional<std::string> pass() const {
    return cause.pass ? std::optional(name_of(cause.pass->kind) + " " + cause.pass->name)
                      : std::nullopt;
  }
  Severity severity() const;
  Reach reach() const;
  // The witness, in the form from which a repro is written.
  Finding as_witnessed() const;
};

// "model.py:12, in module stages.1"
std::string to_text(const Origin& origin);

// A title is the culprit, a colon, and what a user would see.
std::string title_of(const Finding& finding, std::string_view culprit);
// It keeps the culprit of the finding's title.
std::string title_with_witness(const Finding& finding);
// The blamed operator as users know it, or else the program's operators.
std::string culprit_of(const Finding& finding);

// Returns nothing if a caller of the program could not see the bug.
std::optional<Finding> make_finding(const Hit& minimised, const Location& location);

}  // namespace stridefuzz
