#pragma once

#include "oracle/repro/repro.h"

// A finding is fixed only if it passes with all that it was made with.
namespace stridefuzz {

// The names of prerequisites that are not variables of the environment.
inline constexpr const char* kShapesPrerequisite = "shapes";
inline constexpr const char* kImportPrerequisite = "import";
// The bug shows only after what a case file does on being loaded, which only the repro holds.
inline constexpr const char* kCasePrerequisite = "case";
// The PyTorch in which the finding shows only at times. A pass in that one proves nothing.
inline constexpr const char* kFlakyPrerequisite = "flaky_in";

Prerequisites prerequisites_of(const Target& target, const Environment& environment);
Prerequisites prerequisites_of(const Finding& finding, const Environment& environment);
// Those that a repro cannot bring along into a process that has imported PyTorch.
Prerequisites beyond_repro(Prerequisites prerequisites);

Prerequisites::value_type shapes_of(const Target& target);
// Whether the finding may have been made in this mode of its pipeline.
bool may_be_of_mode(const Prerequisites& stored, const Target& target);

// How the environment differs from the one in which the finding was made. Empty if it does not.
// With a null pipeline, only what was stored counts, and no further variable.
std::string why_not_as_found(const Prerequisites& stored, const Pipeline* pipeline,
                             const Environment& environment);

}  // namespace stridefuzz
