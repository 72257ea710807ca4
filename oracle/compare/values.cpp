#include "oracle/compare/values.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace stridefuzz {
namespace {

// Two sound formulas may be so many rounding errors apart, which is 1e-5 in float32. A sum in
// another order adds up to half of one for each term, but PyTorch's accuracy checker draws the line
// at 1e-4.
constexpr double kNegligibleErrors = 84;
constexpr double kErrorsPerTerm = 0.5;
constexpr double kMostNegligibleErrors = 840;

// A formula that is good only to the last digit of the large elements still gets small ones right
// to this part, unless it loses them.
constexpr double kOfSmall = 0.01;

// In about one tensor in so many, eager's error at some element is below the average by this factor
// times the number of elements.
constexpr double kLuck = 64;

// In float32, this part of a sum's results is small enough for rounding to move it by kOfSmall.
constexpr double kLuckyShare = 1e-3;

// A few noisy runs can underestimate the spread badly, and a decomposition rounds more often than
// the one fused kernel that the noise stands for.
constexpr double kSafetyFactor = 8;

// Nobody takes such a part of a value for rounding. If it is, the value is counted as not judged.
constexpr double kGross = 0.25;

// Sums in another order, as atomics give, stay below this part of the largest element.
constexpr double kMostDrift = 0.01;

// The tolerance of an element that has no right value.
constexpr double kAny = std::numeric_limits<double>::infinity();

bool is_same(double left, double right) {
  return left == right || (std::isnan(left) && std::isnan(right));
}

// Between a number and NaN or an infinity, or between two different ones of those, it is infinite.
double distance_between(double left, double right) {
  if (is_same(left, right)) return 0;
  return std::isfinite(left) && std::isfinite(right) ? std::abs(left - right) : kAny;
}

// How far eager and the noisy runs stray from the exact run.
std::vector<double> spreads_of(const Values& values) {
  const std::vector<double>& exact = values.references.front();
  std::vector<double> spreads(exact.size());
  for (size_t i = 0; i < exact.size(); ++i) {
    spreads[i] = distance_between(values.eager[i], exact[i]);
    for (const std::vector<double>& noisy : values.references) {
      spreads[i] = std::max(spreads[i], distance_between(noisy[i], exact[i]));
    }
  }
  return spreads;
}

std::vector<double> finite_magnitudes(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  for (double& value : values) value = std::abs(value);
  std::ranges::sort(values);
  return values;
}

double mean_magnitude(const std::vector<double>& values) {
  const std::vector<double> all = finite_magnitudes(values);
  return std::accumulate(all.begin(), all.end(), 0.0) / std::max<double>(1, all.size());
}

double magnitude_of(double value) { return std::isfinite(value) ? std::abs(value) : 0; }

double largest_magnitude(const std::vector<double>& values) {
  const std::vector<double> all = finite_magnitudes(values);
  return all.empty() ? 0 : all.back();
}

// Halves are computed in float32.
double epsilon_of_arithmetic(DType dtype, double coarsest = 0) {
  return std::min(std::max(epsilon_of(dtype), coarsest), epsilon_of(DType::float32));
}

// The part of an element that no reference is asked about.
double negligible_share(const Values& values, DType dtype) {
  const auto [epsilon, terms] = values.arithmetic;
  const double errors = terms == 0 ? kMostNegligibleErrors
                                   : std::clamp(kErrorsPerTerm * static_cast<double>(terms),
                                                kNegligibleErrors, kMostNegligibleErrors);
  return errors * epsilon_of_arithmetic(dtype, epsilon);
}

// Among the denormal numbers, rounding is no longer relative.
double least_tolerance_of(const Values& values, DType dtype) {
  if (!is_differentiable(dtype)) return 0;
  if (dtype == DType::float16) return 0x1p-23;
  const bool is_double =
      epsilon_of_arithmetic(dtype, values.arithmetic.epsilon) == epsilon_of(DType::float64);
  return is_double ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
}

// Without references, these are the differences that are known to be rounding.
std::vector<double> tolerances_by_dtype(const Values& values, DType dtype) {
  const Threshold threshold = threshold_for(dtype);
  const double scale = std::min(1.0, largest_magnitude(values.eager));
  std::vector<double> tolerances;
  for (const double x : values.eager) {
    tolerances.push_back(std::max(threshold.most_negligible * std::max(magnitude_of(x), scale),
                                  threshold.rounding * magnitude_of(x)));
  }
  return tolerances;
}

// Without references, whether a difference is beyond any rounding. A gradient that should cancel
// to zero is all rounding, and only the tensors beside it show that.
bool is_gross_without_references(const Values& values, DType dtype, double distance) {
  constexpr double kOfLargestBeside = 0.02;
  if (is_differentiable(dtype)) {
    return distance > std::max(kGross * largest_magnitude(values.eager),
                               kOfLargestBeside * values.largest_beside);
  }
  const auto differing =
      std::inner_product(values.eager.begin(), values.eager.end(), values.traced.begin(), 0.0,
                         std::plus(), std::not_equal_to());
  return differing > kGross * static_cast<double>(values.eager.size());
}

// Among very many elements, some that rounding moves far are sure to have been lucky in every run.
// Those that are furthest off show how far that is, but only up to a small part of a usual element.
double spread_of_furthest(const Values& values, const std::vector<double>& spreads) {
  constexpr size_t kMany = 1024;
  constexpr ptrdiff_t kFurthest = 128;
  constexpr double kMostShare = 1e-3;
  if (spreads.size() < kMany) return 0;
  std::vector<size_t> order(spreads.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](size_t i) { return distance_between(values.eager[i], values.traced[i]); });
  std::ranges::sort(order.begin(), order.begin() + kFurthest, {},
                    [&](size_t i) { return spreads[i]; });
  return std::min(spreads[order[kFurthest / 2]], kMostShare * mean_magnitude(values.eager));
}

std::vector<double> tolerances_by_references(const Values& values, DType dtype, double promised) {
  std::vector<double> spreads = spreads_of(values);
  if (!is_differentiable(dtype)) {
    // An integer that noise can move, such as the index of a tied maximum, has no right value.
    for (double& spread : spreads) spread = spread > 0 ? kAny : 0;
    return spreads;
  }
  const std::vector<double> sorted = finite_magnitudes(spreads);
  const std::vector<double> magnitudes = finite_magnitudes(values.eager);
  if (sorted.empty() || magnitudes.empty()) return spreads;
  std::vector<double> errors(spreads.size());
  std::ranges::transform(values.eager, values.references.front(), errors.begin(), std::minus());
  // An element may have been lucky in every run, so none is held to less than what is usual.
  const double usual_spread = std::max(
      {sorted[sorted.size() / 2], mean_magnitude(errors), spread_of_furthest(values, spreads)});
  const double scale = std::min(1.0, magnitudes.back());
  // A profile's noise is no estimate, so it needs less of a margin.
  const double safety =
      promised == 0
          ? kSafetyFactor
          : std::clamp(kSafetyFactor * epsilon_of(dtype) / noise_for(promised), 2.0, kSafetyFactor);
  const double negligible = negligible_share(values, dtype);
  const double luck = kLuck * std::max<double>(values.elements, spreads.size());
  std::vector<double> tolerances;
  for (size_t i = 0; i < spreads.size(); ++i) {
    const double magnitude = magnitude_of(values.eager[i]);
    const double rounding = 2 * epsilon_of(dtype) * magnitude;
    double of_largest = negligible * scale;
    double of_usual = safety * usual_spread + rounding;
    // A small element that is no residue of larger terms gets no excuse from those beside it.
    if (safety * spreads[i] < magnitude) {
      of_largest = std::min(of_largest, kOfSmall * magnitude);
      if (luck * spreads[i] < usual_spread) of_usual = std::min(of_usual, kOfSmall * magnitude);
    }
    tolerances.push_back(
        std::max({negligible * magnitude, safety * spreads[i] + rounding, of_largest, of_usual}));
  }
  return tolerances;
}

bool is_slight(const Values& values, DType dtype) {
  const bool is_double = epsilon_of(dtype) == epsilon_of(DType::float64);
  const double absolute = is_double ? 1e-7 : 1e-5;
  const double relative = dtype == DType::bfloat16  ? 1.6e-2
                          : dtype == DType::float16 ? 1e-3
                          : is_double               ? 1e-7
                                                    : 1.3e-6;
  const double most =
      threshold_for(DType::float32).most_negligible * largest_magnitude(values.eager);
  return is_differentiable(dtype) &&
         std::ranges::equal(values.eager, values.traced, [&](double eager, double traced) {
           return distance_between(eager, traced) <=
                  std::min(most, absolute + relative * magnitude_of(eager));
         });
}

// Beside a small wrong element, one absolute tolerance would be too tight for the large ones.
double relative_tolerance_beside(const WrongElement& wrong, const Values& values, DType dtype) {
  const double share = std::max(negligible_share(values, dtype), 4 * epsilon_of(dtype));
  const double room = distance_between(wrong.eager, wrong.traced) - wrong.tolerance;
  const bool is_needed = share * largest_magnitude(values.eager) > room / 4;
  return is_differentiable(dtype) && is_needed && share * magnitude_of(wrong.eager) < room / 4
             ? share
             : 0;
}

// Eager has divided by a mere rounding error, where the pipeline has an exact zero.
bool is_beside_pole(double eager, double traced, double tolerance) {
  constexpr double kHuge = 1e6;
  return std::isinf(traced) && std::abs(eager) > kHuge && tolerance > std::abs(eager);
}

// One that programs do not have is taken for the coarsest float.
DType dtype_to_judge(std::string_view name) { return dtype_named(name).value_or(DType::bfloat16); }

}  // namespace

double epsilon_of(DType dtype) {
  switch (dtype) {
    case DType::bfloat16: return 0x1p-7;
    case DType::float16: return 0x1p-10;
    case DType::float64:
    case DType::complex128: return 0x1p-40;
    default: return std::numeric_limits<float>::epsilon();
  }
}

Threshold threshold_for(DType dtype) {
  if (!is_differentiable(dtype)) return {};
  const double epsilon = epsilon_of_arithmetic(dtype);
  return {.negligible = kNegligibleErrors * epsilon,
          .per_term = kErrorsPerTerm * epsilon,
          .most_negligible = kMostNegligibleErrors * epsilon,
          .rounding = 2 * epsilon_of(dtype),
          .of_small = kOfSmall,
          .of_eager_error = kSafetyFactor,
          .gross = kGross,
          .luck = kLuck,
          .lucky_share = kLuckyShare};
}

ValueVerdict judge_values(const Values& values, std::string_view dtype_name, double drift,
                          bool has_infinite_operand, double promised) {
  const size_t count = values.eager.size();
  const auto fits = [&](const std::vector<double>& other) { return other.size() == count; };
  const DType dtype = dtype_to_judge(dtype_name);
  // Noise can change a size that depends on data.
  if (!fits(values.traced) || !std::ranges::all_of(values.references, fits))
    return {{}, true, true};
  const std::vector<double> tolerances = values.references.empty()
                                             ? tolerances_by_dtype(values, dtype)
                                             : tolerances_by_references(values, dtype, promised);
  const double usual = is_differentiable(dtype) ? mean_magnitude(values.eager) : 0;
  ValueVerdict verdict{.is_all_unstable = true};
  double worst_excess = 0;
  for (size_t i = 0; i < count; ++i) {
    const double allowed =
        is_differentiable(dtype) ? promised * (1 + magnitude_of(values.eager[i])) : 0;
    const bool may_cancel = has_infinite_operand && !std::isfinite(values.eager[i]) &&
                            !std::isfinite(values.traced[i]) &&
                            std::isnan(values.eager[i]) != std::isnan(values.traced[i]);
    const double tolerance =
        may_cancel || is_beside_pole(values.eager[i], values.traced[i], tolerances[i])
            ? kAny
            : std::max({tolerances[i], least_tolerance_of(values, dtype), allowed}) +
                  kSafetyFactor * drift;
    const double distance = distance_between(values.eager[i], values.traced[i]);
    const double gross =
        is_differentiable(dtype) ? kGross * std::max(magnitude_of(values.eager[i]), usual) : 0;
    const bool is_turned = values.turned.contains(i);
    verdict.is_all_unstable = verdict.is_all_unstable && (tolerance > gross || is_turned);
    if (distance <= tolerance) {
      verdict.has_unstable_element = verdict.has_unstable_element || distance > gross;
    } else if (is_turned) {
      verdict.has_unstable_element = true;
    } else if (distance - tolerance > worst_excess) {
      worst_excess = distance - tolerance;
      verdict.wrong = WrongElement{i, values.eager[i], values.traced[i], tolerance};
    }
  }
  if (!verdict.wrong) return verdict;
  WrongElement& wrong = *verdict.wrong;
  if (values.references.empty() &&
      !is_gross_without_references(values, dtype, distance_between(wrong.eager, wrong.traced)))
    return {.lacks_reference = true};
  wrong.relative_tolerance = relative_tolerance_beside(wrong, values, dtype);
  wrong.is_slight = is_slight(values, dtype);
  return verdict;
}

bool is_unrepeatable(const Drift& drift, std::string_view dtype_name) {
  const DType dtype = dtype_to_judge(dtype_name);
  return !is_differentiable(dtype) || drift.share > std::max(kMostDrift, 4 * epsilon_of(dtype));
}

}  // namespace stridefuzz
