#include "oracle/compare/values.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace stridefuzz {
namespace {

// PyTorch's accuracy checker passes this relative difference without looking further, so a
// maintainer would too.
constexpr double kNegligible = 1e-4;

// A few noisy runs can underestimate the spread badly, and a decomposition rounds more often than
// the one fused kernel that the noise stands for.
constexpr double kSafetyFactor = 8;

// How far eager and the noisy runs stray from the exact run. Not finite if any of them is not.
std::vector<double> spreads_of(const Values& values) {
  const std::vector<double>& exact = values.references.front();
  std::vector<double> spreads(exact.size());
  for (size_t i = 0; i < exact.size(); ++i) {
    spreads[i] = std::abs(values.eager[i] - exact[i]);
    for (const std::vector<double>& noisy : values.references) {
      const double distance = std::abs(noisy[i] - exact[i]);
      if (std::isnan(distance) || distance > spreads[i]) spreads[i] = distance;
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

double mean_error_of_eager(const Values& values) {
  std::vector<double> errors(values.eager.size());
  std::ranges::transform(values.eager, values.references.front(), errors.begin(), std::minus());
  errors = finite_magnitudes(errors);
  return std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size());
}

}  // namespace

double epsilon_of(DType dtype) {
  switch (dtype) {
    case DType::bfloat16: return 0x1p-7;
    case DType::float16: return 0x1p-10;
    default: return std::numeric_limits<float>::epsilon();
  }
}

Threshold threshold_for(DType dtype) {
  if (!is_differentiable(dtype)) return {};
  return {std::max(kNegligible, 2 * epsilon_of(dtype)), kNegligible, kSafetyFactor};
}

std::optional<WrongElement> find_wrong_element(const Values& values, std::string_view dtype_name) {
  const size_t count = values.eager.size();
  const auto fits = [&](const std::vector<double>& other) { return other.size() == count; };
  if (values.references.empty() || !fits(values.traced) ||
      !std::ranges::all_of(values.references, fits)) {
    return std::nullopt;
  }
  const DType dtype = dtype_named(dtype_name).value_or(DType::bfloat16);
  const std::vector<double> spreads = spreads_of(values);
  const std::vector<double> sorted_spreads = finite_magnitudes(spreads);
  if (sorted_spreads.empty()) return std::nullopt;
  // An element may have been lucky in every run, so none is held to less than what is usual.
  const double usual_spread =
      std::max(sorted_spreads[sorted_spreads.size() / 2], mean_error_of_eager(values));
  const double scale = std::min(1.0, finite_magnitudes(values.eager).back());

  std::optional<WrongElement> worst;
  double worst_excess = 0;
  for (size_t i = 0; i < count; ++i) {
    // An integer that noise can move, such as the index of a tied maximum, has no right value.
    if (!std::isfinite(spreads[i]) || (!is_differentiable(dtype) && spreads[i] > 0)) continue;
    const double magnitude = std::abs(values.eager[i]);
    const double tolerance = !is_differentiable(dtype)
                                 ? 0
                                 : std::max(kNegligible * std::max(magnitude, scale),
                                            kSafetyFactor * std::max(spreads[i], usual_spread) +
                                                2 * epsilon_of(dtype) * magnitude);
    const double excess = std::isnan(values.traced[i])
                              ? std::numeric_limits<double>::infinity()
                              : std::abs(values.traced[i] - values.eager[i]) - tolerance;
    if (excess > worst_excess) {
      worst_excess = excess;
      worst = WrongElement{i, values.eager[i], values.traced[i], tolerance};
    }
  }
  return worst;
}

}  // namespace stridefuzz
