#pragma once

#include <optional>
#include <string_view>

#include "oracle/compare/observation.h"

namespace stridefuzz {

// PyTorch's accuracy checker passes this relative difference without looking further, so a
// maintainer would too. Workers need not send values that are closer.
inline constexpr double kNegligible = 1e-4;

// The relative size of one rounding error, but at least float32's.
double epsilon_of(DType dtype);

struct WrongElement {
  size_t index = 0;
  double eager = 0;
  double traced = 0;
  double tolerance = 0;
};

// The element that is furthest beyond what rounding explains, if any is.
std::optional<WrongElement> find_wrong_element(const Values& values, std::string_view dtype);

}  // namespace stridefuzz
