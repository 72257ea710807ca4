#pragma once

#include <optional>
#include <string_view>

#include "oracle/compare/observation.h"

namespace stridefuzz {

// A difference within this is never a wrong value, so a worker need not send it. It is the greatest
// of:
struct Threshold {
  double relative = 0;        // this part of the element,
  double of_largest = 0;      // this part of the tensor's largest element, or of 1 if that is less,
  double of_eager_error = 0;  // and so many times eager's own error there, or its mean error.
};

Threshold threshold_for(DType dtype);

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
