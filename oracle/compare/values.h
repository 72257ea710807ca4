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
  double of_eager_error = 0;  // and so many times eager's own error there, or its mean error;
  double gross = 0;           // but for that, at most this part of the element or of a usual one.
};

Threshold threshold_for(DType dtype);

// The relative size of one rounding error, but at least float32's.
double epsilon_of(DType dtype);

// A target that promises only so much rounds more in each call, which may flip a comparison.
inline double noise_for(double promised) { return promised / 2; }

struct WrongElement {
  size_t index = 0;
  double eager = 0;
  double traced = 0;
  double tolerance = 0;
};

struct ValueVerdict {
  std::optional<WrongElement> wrong;  // The one furthest beyond what rounding explains.
  // A gross difference went unjudged, as rounding alone can move that element so far.
  bool has_unstable_element = false;
  bool is_all_unstable = false;
};

// `drift` is how far eager strays from itself. With `has_infinite_operand`, an infinity may stand
// for a NaN, since whether two meet and cancel depends on the order of a formula's terms.
// `promised` is a profile's tolerance.
ValueVerdict judge_values(const Values& values, std::string_view dtype, double drift = 0,
                          bool has_infinite_operand = false, double promised = 0);

// Whether a tensor that moves so far between eager runs shows more than another order of sums.
bool is_unrepeatable(const Drift& drift, std::string_view dtype);

}  // namespace stridefuzz
