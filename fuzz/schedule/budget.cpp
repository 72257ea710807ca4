#include "fuzz/schedule/budget.h"

#include <algorithm>
#include <cmath>

namespace stridefuzz {
namespace {

// Searching is to keep 70%, and a step of triage that has begun may run over.
constexpr double kShareBesideSearch = 0.28;
constexpr double kShareOfGrave = 0.25;
constexpr double kShareOfLesser = 0.2;
constexpr double kReserveOfLesser = 0.06;
constexpr double kSecondsOfCostlyJob = 10;
constexpr double kSecondsOfShortRun = 300;
constexpr double kSecondsToStart = 60;

constexpr double kHalfLifeSeconds = 60;
// A source that finds nothing keeps a fifth of the greatest weight, since it may yet.
constexpr double kLeastBoost = 0.25;
// Only its own pipeline can show a regression, however many old bugs the others find.
constexpr double kSteadyPartOfPipeline = 2;
constexpr double kWorthOfDynamic = 0.12;
// Index arithmetic is where symbolic sizes go wrong.
constexpr double kWorthOfDynamicKernels = 0.16;
constexpr double kCodeInUnitOfGain = 500;

// By the silently wrong results in ordinary code that a second there gives.
double importance_of(const Pipeline& pipeline) {
  if (pipeline.role.screens_loops) return 3.5;
  if (pipeline.role.only_screens) return 1.2;
  if (pipeline.effort.cost == Cost::expensive) return 6;
  if (pipeline.is_compiler()) return 1;
  return pipeline.effort.cost == Cost::cheap && !pipeline.role.checks_eager ? 1 : 0.3;
}

}  // namespace

double gain_from(Priority priority, Severity severity) {
  if (priority == Priority::high) return 2;
  return rank_of(severity) <= rank_of(Severity::error) ? 0.3 : 0.05;
}

double gain_from_code(size_t newly_reached) {
  // A first compile reaches thousands of lines, which says nothing about the next.
  return std::min(1.0, static_cast<double>(newly_reached) / kCodeInUnitOfGain);
}

// What is grave may draw on the whole run's share at once. The rest keeps behind the clock, so that
// some is left for a grave hit that comes later, and catches up only towards the end.
bool Budget::allows(Urgency urgency) const {
  if (!is_timed() || (!terms_.limits_triage && urgency != Urgency::retest)) return true;
  const std::lock_guard lock(mutex_);
  const double whole = *terms_.seconds;
  const double elapsed = std::min(terms_.elapsed(), whole);
  const double spent = spent_.triage + spent_.retests;
  if (starting_ > 0 && spent > 0 && elapsed < std::min(kSecondsToStart, whole / 2)) return false;
  if (urgency == Urgency::grave) return spent < kShareOfGrave * whole;
  if (urgency == Urgency::grave_but_long &&
      spent < kShareOfGrave * std::min(whole, kSecondsOfShortRun))
    return true;
  if (urgency == Urgency::retest)
    return spent < kShareOfGrave * whole && spent_.retests < kShareOfLesser * whole;
  // Most lesser jobs take a fraction of a second, so a steady stream of grave ones is not to starve
  // them.
  if (urgency == Urgency::lesser && on_lesser_ < kReserveOfLesser * elapsed &&
      spent < kShareBesideSearch * whole)
    return true;
  return spent + (urgency == Urgency::costly ? kSecondsOfCostlyJob : 0) <
         std::max(kShareOfLesser * elapsed, kShareBesideSearch * whole - (whole - elapsed) / 2);
}

size_t Budget::calls_in_pack() const {
  constexpr double kLeastCalls = 9;
  constexpr double kMostCalls = 160;
  const double whole = terms_.seconds.value();
  const double left = whole - (terms_.elapsed ? terms_.elapsed() : 0);
  return static_cast<size_t>(std::clamp(std::min(whole / 3, left), kLeastCalls, kMostCalls));
}

void Budget::charge(Urgency urgency, double seconds) {
  const std::lock_guard lock(mutex_);
  (urgency == Urgency::retest ? spent_.retests : spent_.triage) += seconds;
  on_lesser_ += urgency == Urgency::lesser ? seconds : 0;
}

void Budget::set_starting(size_t pipelines) {
  const std::lock_guard lock(mutex_);
  starting_ = pipelines;
}

void Budget::charge_generating(double seconds) {
  const std::lock_guard lock(mutex_);
  spent_.generating += seconds;
}

void Budget::share_out(Counts& counts) const {
  const std::lock_guard lock(mutex_);
  const double charged = spent_.generating + spent_.triage + spent_.retests;
  const double elapsed = std::max(terms_.elapsed(), charged);
  const double scale = elapsed > 0 ? counts.cpu_seconds / elapsed : 0;
  counts.time_spent = {spent_.generating * scale, (elapsed - charged) * scale,
                       spent_.triage * scale, spent_.retests * scale};
  for (const auto& [name, account] : of_sources_)
    counts.sources[name].cpu_seconds = account.seconds * scale;
}

double Budget::Account::boost() const {
  const double yield = recent_gain / recent_seconds * kFairSeconds;
  return kLeastBoost + yield / (1 + yield);
}

double Budget::Account::weight() const { return importance * (kSteadyPartOfPipeline + boost()); }

void Budget::Account::spend(double time) {
  const double kept = std::exp2(-time / kHalfLifeSeconds);
  recent_gain *= kept;
  recent_seconds = recent_seconds * kept + time;
  seconds += time;
}

void Budget::charge(const Source& source, double seconds) {
  const std::lock_guard lock(mutex_);
  of_sources_[source.name].spend(seconds);
}

void Budget::reward(const Source& source, double gain) {
  const std::lock_guard lock(mutex_);
  of_sources_[source.name].recent_gain += gain;
}

double Budget::boost_of(const Source& source) const {
  const std::lock_guard lock(mutex_);
  const auto account = of_sources_.find(source.name);
  // Without a time limit, the seed alone decides.
  return (is_timed() && account != of_sources_.end() ? account->second : Account()).boost();
}

Budget::Account& Budget::account_of(const Target& target) {
  const auto own = of_targets_.find(target.label());
  return own == of_targets_.end() ? of_cheapest_ : own->second;
}

void Budget::open_account(const Target& target, bool is_cheapest) {
  const std::lock_guard lock(mutex_);
  Account& account = is_cheapest ? of_cheapest_ : of_targets_[target.label()];
  const double of_dynamic = target.pipeline->code.parts.contains(CompilerPart::lowering)
                                ? kWorthOfDynamicKernels
                                : kWorthOfDynamic;
  account.importance += importance_of(*target.pipeline) * (target.dynamic ? of_dynamic : 1);
  if (is_cheapest) return;
  const Cost cost = target.pipeline->effort.cost;
  account.usual_turn = cost == Cost::expensive ? 4 : cost == Cost::moderate ? 0.5 : 0.05;
  account.clock = account.usual_turn / account.weight();
}

bool Budget::is_due(const Target& target) const {
  const std::lock_guard lock(mutex_);
  return of_targets_.at(target.label()).clock <= of_cheapest_.clock;
}

void Budget::begin_turn(const Target& target) {
  const std::lock_guard lock(mutex_);
  Account& account = account_of(target);
  account.clock += account.usual_turn / account.weight();
}

void Budget::end_turn(const Target& target, double seconds) {
  const std::lock_guard lock(mutex_);
  Account& account = account_of(target);
  account.clock += (seconds - account.usual_turn) / account.weight();
  account.spend(seconds);
}

void Budget::reward(const Target& target, double gain) {
  const std::lock_guard lock(mutex_);
  account_of(target).recent_gain += gain;
}

}  // namespace stridefuzz
