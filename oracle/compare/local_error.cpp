#include "oracle/compare/local_error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "oracle/compare/values.h"

namespace stridefuzz {
namespace {

// The length of so few errors varies much by chance.
constexpr double kLuckOfOneElement = 8;
// Between a graph's ends, a compiler rounds more often than the noisy runs do.
constexpr double kFurtherAtEnds = 2;
// Rounding errors may go together, as those of one row do. So many of them count as independent.
constexpr double kIndependentErrors = 256;
// A tensor that rounding moves so far is mostly rounding, as a sum that cancels is.
constexpr double kMostlyRounding = 0.25;
constexpr double kBeyondAnyRounding = 64;
// A usual element's last place, as a part of the largest.
constexpr double kUsualPlace = 0.7;

// The last rounding is taken off each element's error, and hides a part of a small one.
double scale_with_excess(double excess, DType dtype) {
  const double place = kUsualPlace * epsilon_of(dtype);
  return excess < place / 2 ? std::sqrt(2 * place * excess) : excess + place / 2;
}

LocalVerdict judge_integers(const Measure& x, double luck) {
  if (x.error == 0) return {};
  if (x.noise == 0) return {LocalVerdict::Is::wrong};
  // Only a kernel's error is the share of its elements that differ.
  const double tolerance =
      LocalScreen().of_noise * luck * x.noise + kLuckOfOneElement / static_cast<double>(x.elements);
  if (x.level == Level::kernel && x.error > tolerance)
    return {.is = LocalVerdict::Is::wrong, .tolerance = tolerance};
  const bool is_judged = x.level == Level::kernel && tolerance < kMostlyRounding;
  return {is_judged ? LocalVerdict::Is::rounding : LocalVerdict::Is::not_compared,
          Exemption::unstable};
}

}  // namespace

LocalVerdict judge_measure(const Measure& x, Phase phase) {
  using enum LocalVerdict::Is;
  if (x.exemption) return {not_compared, *x.exemption};
  if (!x.structures.empty()) return {wrong};
  if (x.is_zero && phase == Phase::backward && x.elements > 0)
    return {not_compared, Exemption::zero_gradient};
  const DType dtype = dtype_named(x.dtype).value_or(DType::bfloat16);
  const double luck = 1 + kLuckOfOneElement / std::sqrt(std::max<double>(1, x.elements));
  if (!is_differentiable(dtype)) return judge_integers(x, luck);

  const LocalScreen screen;
  const bool is_at_ends = x.level >= Level::ends;
  const bool is_double = epsilon_of(dtype) == epsilon_of(DType::float64);
  const double least = is_at_ends && is_double ? screen.negligible_in_float64 : screen.negligible;
  const double factor = screen.of_noise * luck * (is_at_ends ? kFurtherAtEnds : 1);
  const double tolerance = std::max(least, factor * x.noise);
  if (tolerance >= kMostlyRounding && x.error > least) {
    return {x.error > kBeyondAnyRounding * tolerance ? wrong : not_compared, Exemption::unstable,
            false, tolerance};
  }
  LocalVerdict verdict{x.error > tolerance ? wrong : rounding};
  verdict.tolerance = verdict.smallest = tolerance;
  if (x.level != Level::kernel) return verdict;
  const double independent = std::clamp<double>(x.elements, 1, kIndependentErrors);
  const double for_bias =
      std::max(least, factor * std::max(x.bias_noise, x.noise / std::sqrt(independent)));
  verdict.smallest = scale_with_excess(std::min(tolerance, for_bias), dtype);
  if (verdict.is == rounding && x.bias > for_bias)
    return {.is = wrong, .is_by_bias = true, .tolerance = for_bias};
  return verdict;
}

std::string as_percent(double share) {
  constexpr double kAbsurd = 1e6;
  if (share > kAbsurd) return "all of its size";
  const int decimals = share > 0 ? 1 - static_cast<int>(std::floor(std::log10(100 * share))) : 0;
  return fmt::format("{:.{}f}%", 100 * share, std::max(decimals, 0));
}

std::string LocalMismatch::words() const {
  const std::string subject =
      measure.level == Level::kernel  ? "the kernel " + measure.name
      : measure.level == Level::graph ? "without any rounding, " + measure.name
      : measure.level == Level::ends  ? measure.name
                                      : "as Dynamo reads it, " + measure.name;
  if (!measure.structures.empty()) {
    return fmt::format("{} is {}, where eager has {}", subject, measure.structures.at(1),
                       measure.structures.at(0));
  }
  if (verdict.tolerance == 0) return subject + " has other integers than eager";
  return fmt::format("{} is off by {}, where rounding explains {}", subject,
                     as_percent(verdict.is_by_bias ? measure.bias : measure.error),
                     as_percent(verdict.tolerance));
}

std::optional<Origin> LocalMismatch::origin(const std::optional<Origin>& call_site) const {
  if (measure.origins.empty()) return call_site;
  const Origin& own = measure.origins[0];
  if (!own.file.empty()) return own;
  if (!call_site) return std::nullopt;
  return Origin{call_site->file, call_site->line, own.module};
}

}  // namespace stridefuzz
