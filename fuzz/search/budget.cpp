#include "fuzz/search/budget.h"

#include <cmath>

namespace stridefuzz {
namespace {

// At one unit of gain in so many seconds, a target gets half of what gain can earn it.
constexpr double kFairSeconds = 20;
constexpr double kHalfLifeSeconds = 60;
// One that finds nothing keeps a fifth of the greatest weight, since it may yet.
constexpr double kLeastWeight = 0.25;
constexpr double kWorthOfDynamic = 0.12;
constexpr double kCodeInUnitOfGain = 500;

// By the silently wrong results in ordinary code that a second there gives.
double importance_of(const Pipeline& pipeline) {
  if (pipeline.only_screens) return 1.8;
  if (pipeline.cost == Cost::expensive) return pipeline.stands_for.empty() ? 7 : 2.5;
  if (pipeline.is_compiler()) return 2;
  return pipeline.cost == Cost::cheap && !pipeline.checks_eager ? 0.55 : 0.3;
}

}  // namespace

double importance_of(const Target& target) {
  return importance_of(*target.pipeline) * (target.dynamic ? kWorthOfDynamic : 1);
}

double gain_from(Severity severity) {
  switch (severity) {
    case Severity::crash:
    case Severity::wrong_values: return 2;
    case Severity::error: return 0.5;
    default: return 0.1;
  }
}

double gain_from_code(size_t newly_reached) {
  // A first compile reaches thousands of lines, which says nothing about the next.
  return std::min(1.0, static_cast<double>(newly_reached) / kCodeInUnitOfGain);
}

Budget::Budget(double importance, double usual_turn, double start_up)
    : importance_(importance),
      usual_turn_(usual_turn),
      recent_seconds_(kFairSeconds),
      clock_((usual_turn + start_up) / weight()) {}

void Budget::end_turn(double seconds) {
  clock_ += (seconds - usual_turn_) / weight();
  const double kept = std::exp2(-seconds / kHalfLifeSeconds);
  recent_gain_ *= kept;
  recent_seconds_ = recent_seconds_ * kept + seconds;
}

double Budget::weight() const {
  const double yield = recent_gain_ / recent_seconds_ * kFairSeconds;
  return importance_ * (kLeastWeight + yield / (1 + yield));
}

}  // namespace stridefuzz
