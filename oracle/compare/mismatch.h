#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oracle/compare/exemptions.h"
#include "oracle/compare/values.h"

namespace stridefuzz {

enum class Kind : uint8_t {
  crash,
  hang,
  error,
  escape,
  structure,
  shape,
  dtype,
  device,
  value,
  requires_grad,
  alias,
  stride,
  offset,
  accepts
};

struct KindInfo {
  enum class Effect : uint8_t {
    ends_process,
    raises,
    wrong_result,
    wrong_metadata,  // It does no harm until something relies on it.
    misses_error,
  };

  Kind kind;
  std::string_view name;
  Effect effect;
  std::string_view symptom;  // For a finding's title.
  std::string_view
      native_error;  // The type of the error by which the native pipeline's checks say so.
};

// The table in mismatch.cpp has the gravest first, so entries compare by their addresses.
std::span<const KindInfo> kind_table();
const KindInfo* info_of(Kind kind);
inline std::string name_of(Kind kind) { return std::string(info_of(kind)->name); }
inline bool is_fatal(Kind kind) { return info_of(kind)->effect == KindInfo::Effect::ends_process; }
inline bool is_silent(Kind kind) { return info_of(kind)->effect == KindInfo::Effect::wrong_result; }
inline bool is_metadata(Kind kind) {
  return info_of(kind)->effect == KindInfo::Effect::wrong_metadata;
}

// What must stay the same while minimising, beyond the kind.
struct Signature {
  std::string error_type;
  std::string
      error_words;  // Its first ones, without the sizes and symbols that minimising changes.

  bool operator==(const Signature&) const = default;
};

// One difference between eager and a pipeline.
struct Mismatch {
  Kind kind = Kind::stride;
  Phase phase = Phase::forward;
  std::optional<Site> site;  // None for an error or a death.
  std::string eager;         // What each side showed, for people.
  std::string traced;
  std::string message;  // An error's whole one.
  Signature signature;
  bool lacks_tensor = false;      // One side gives None.
  bool is_unstable = false;       // For Kind::value: rounding may explain it.
  bool is_all_unstable = false;   // Rounding may explain any value of any element.
  bool lacks_reference = false;   // For Kind::value: nothing tells whether rounding explains it.
  bool is_slight = false;         // For Kind::value: see WrongElement.
  bool is_tolerated = false;      // For Kind::value: the target's profile may explain it.
  bool is_nan = false;            // For Kind::value: the pipeline's is.
  bool is_out_of_memory = false;  // For Kind::hang: it met that limit before the timeout.
  std::vector<std::string> error_bases;
  // The error is autograd's for a write to a tensor that it saved.
  bool changes_saved_tensor = false;
  std::vector<size_t> detached_outputs;           // Autograd raises since these need no gradient.
  std::optional<std::string> without_derivative;  // Autograd raises since this has none.
  std::optional<size_t> call;     // The call that raised or died, where that is known.
  size_t other_alias = 0;         // For Kind::alias: the tensor that only one side shares with.
  double distance = 0;            // For Kind::value: how far apart they are.
  double tolerance = 0;           // How far apart they may be, which is 0 for integers.
  double relative_tolerance = 0;  // The part of each element that is allowed on top.
  std::optional<double> exact;    // What float64 gives.
  std::optional<Place> raised_at;
  Geometry eager_layout;  // Of the tensor at the site.
  Geometry traced_layout;
  std::optional<Origin> origin;  // Of an error in a case as it is written.
  // In a scenario: what to put after the list of all that it yields, to get what differs.
  std::string place;
  bool has_numbers = false;  // There is a tensor or a float there.
};

// A run whose facts are equal in these fields, and whose values are within these thresholds, has no
// mismatch. A worker that is told so need send only the layouts that eager met.
struct Screen {
  std::map<std::string, Threshold> thresholds;  // By dtype.
  std::vector<std::string> compared_fields;     // Of TensorFacts.
  double least_noise = 0;                       // For each call of the noisy runs.
  bool may_flush_denormals = false;
};

Screen screen_for(const Target& target, std::string_view device);

struct Comparison {
  std::vector<Mismatch> mismatches;  // The gravest first.
  std::vector<Exempted> exempted;
};

// Every difference is one or the other. Some exemptions need the program that was run.
Comparison compare(const Run& run, const Target& target, const Program& program = {});

inline std::vector<Mismatch> find_mismatches(const Run& run, const Target& target) {
  return compare(run, target).mismatches;
}
// The mismatches of all runs, the gravest first. A death is one.
std::vector<Mismatch> find_mismatches(const Report& report, const Target& target);

Mismatch mismatch_of(const Death& death);

// For a canary, which is wrong on purpose: why the report does not show that, unless it does.
std::optional<std::string> why_canary_missed(const Report& report, const Target& target);

// "RuntimeError: ..."
std::string first_line(const Error& error);

}  // namespace stridefuzz
