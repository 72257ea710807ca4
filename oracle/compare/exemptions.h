#pragma once

#include "oracle/compare/observation.h"

// Every way in which something goes unjudged. Nothing else may drop a difference, and each use is
// counted in summary.json, under the enumerator's name.
namespace stridefuzz {

enum class Exemption : uint8_t {
  invalid,
  lacking,
  lost,
  internal_error,
  outside_promise,
  nothing_compiled,
  frozen,
  beyond_mock,
  mock_values,
  refused,
  premature_backward,
  write_back,
  hidden_write,
  unrepeatable,
  tie,
  race,
  unstable,
  no_reference,
  summed_gradient,
  optional_result,
  gradient_layout,
  view_layout,
  written_alias,
  not_when_compiled,
  no_guilty_step,
  unseen_by_caller,
  imported_form,
  not_importable,
  out_of_scope,
  known_cause,
  unobserved,
  not_captured,
  declined,
  tolerated,
  unpromised_layout,
  pytorchs_own,
  variant_rejected,
  no_finite_difference,
  in_base,
  no_law,
  unchecked,
  python_unchecked,
  zero_gradient,
  recompiling,
  never_cached,
};
STRIDEFUZZ_ENUM(Exemption, invalid, lacking, lost, internal_error, outside_promise,
                nothing_compiled, beyond_mock, mock_values, refused, premature_backward, write_back,
                hidden_write, unrepeatable, race, unstable, summed_gradient, optional_result,
                gradient_layout, view_layout, written_alias, not_when_compiled, no_guilty_step,
                unseen_by_caller, imported_form, out_of_scope, known_cause, unobserved,
                not_captured, declined, tolerated, unpromised_layout, pytorchs_own,
                variant_rejected, no_finite_difference, in_base, no_law, tie, no_reference, frozen,
                not_importable, unchecked, python_unchecked, zero_gradient, recompiling,
                never_cached)

struct Mismatch;

// A difference, with all that may excuse it.
struct Difference {
  const Mismatch& mismatch;
  const Run& run;
  const Target& target;
  const Program& program;  // It has no calls for a step, or for a case as it is written.
};

struct ExemptionInfo {
  enum class Leaves : uint8_t {
    values,  // Values are not judged.
    layout,  // A layout or another detail is not judged, while the values are.
  };

  Exemption exemption;
  Leaves leaves;
  std::string_view meaning;
  std::string_view source;  // Where PyTorch says so, if it does.
  // None for one that is no matter of a single difference.
  bool (*covers)(const Difference&) = nullptr;
};

const std::vector<ExemptionInfo>& exemption_table();
const ExemptionInfo& info_of(Exemption exemption);

// The name under which a reason that any release has stored is counted today. Several stored names
// may give the same one.
std::string current_reason(std::string stored);

// One use of an exemption.
struct Exempted {
  Exemption why = Exemption::refused;
  std::string kind;     // Tells refusals and limitations apart: an error's type, or a phrase.
  std::string message;  // The whole error, or the difference.
  std::optional<Site> site;
  bool is_partial = false;  // Other elements of the tensor, or the whole forward, were judged.

  bool leaves_values() const { return info_of(why).leaves == ExemptionInfo::Leaves::values; }
  bool leaves_all_values() const { return leaves_values() && !is_partial; }
};

// By the first exemption that covers it, if one does.
std::optional<Exempted> exempted(const Difference& difference);
Exempted exempted(Exemption why, const Mismatch& mismatch);
Exempted exempted(Exemption why, const Error& error);

}  // namespace stridefuzz
