#pragma once

#include <optional>
#include <string_view>

#include "oracle/compare/observation.h"

namespace stridefuzz {

// A worker need not send a difference that is within this. docs/verdicts.md gives the reasons.
struct Threshold {
  // This part of an element passes, and so does this part of the tensor's largest element, or of 1
  // if that is less. After a sum it is `per_term` for each term, up to `most_negligible`.
  double negligible = 0;
  double per_term = 0;
  double most_negligible = 0;
  double rounding = 0;  // This part of an element passes too.
  // A small element that rounding leaves alone is lost if it is off by this part of itself.
  double of_small = 0;
  // So many times eager's own error passes, at the element or on average, but no more than `gross`
  // of the element or of a usual one.
  double of_eager_error = 0;
  double gross = 0;
  // An error that is below the average by this factor, times the tensor's elements, is no luck.
  double luck = 0;
  // Cancellation leaves about this part of all elements so small that they only seem to be lost.
  double lucky_share = 0;
};

Threshold threshold_for(DType dtype);

// The relative size of one rounding error. For float64 it is 2^-40, which float64 can work with.
double epsilon_of(DType dtype);

// A target that promises only so much rounds more in each call, which may flip a comparison.
inline double noise_for(double promised) { return promised / 2; }

struct WrongElement {
  size_t index = 0;
  double eager = 0;
  double traced = 0;
  double tolerance = 0;
  // A part of each element that may be allowed on top, without hiding this one.
  double relative_tolerance = 0;
  // No element is beyond the default tolerances of torch.testing.assert_close, or off by a part of
  // the largest one that PyTorch's accuracy checker would mind.
  bool is_slight = false;
};

struct ValueVerdict {
  std::optional<WrongElement> wrong;  // The one furthest beyond what rounding explains.
  // A difference went unjudged: a gross one that rounding alone can make, or one after a near tie.
  bool has_unstable_element = false;
  bool is_all_unstable = false;
  // A difference may be rounding or a bug, since there are no references to tell.
  bool lacks_reference = false;
};

// `drift` is how far eager strays from itself. With `has_infinite_operand`, an infinity may stand
// for a NaN, since whether two meet and cancel depends on the order of a formula's terms.
// `promised` is a profile's tolerance.
ValueVerdict judge_values(const Values& values, std::string_view dtype, double drift = 0,
                          bool has_infinite_operand = false, double promised = 0);

// Whether a tensor that moves so far between eager runs shows more than another order of sums.
bool is_unrepeatable(const Drift& drift, std::string_view dtype);

}  // namespace stridefuzz
