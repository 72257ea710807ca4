#include "fuzz/triage/identify.h"

#include "fuzz/os/process.h"
#include "fuzz/triage/natural.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

using Outcome = Identified::Outcome;

// A check takes seconds in Inductor, and the timeout for a hang, so there has to be an end. Once
// the blame is settled, the rest is polish.
constexpr std::chrono::seconds kTimeForBlame{90};
constexpr std::chrono::seconds kTimeForPolish{20};
// A pattern fixes its calls and their ranks, so nearly every further try fails.
constexpr std::chrono::seconds kTimeForPolishOfPattern{6};
// In a search, once a step of Inductor's has given the bug its id.
constexpr std::chrono::seconds kTimeIfPressed{10};
// While other wrong results wait, or if this one needs extreme values, the time is worth more than
// a smaller repro.
constexpr std::chrono::seconds kTimeForBlameIfCrowded{12};
constexpr std::chrono::seconds kTimeForPolishIfCrowded{4};

class Identifier {
 public:
  Identifier(Runner& runner, Bugs& bugs, Hit hit, const IdentifyOptions& options)
      : runner_(runner), bugs_(bugs), options_(options), hit_(std::move(hit)) {}

  Identified run() {
    Identified result = steps();
    if (result.outcome == Outcome::old_bug || result.outcome == Outcome::new_bug) {
      for (const Pattern& pattern : patterns_) bugs_.learn(result.id, pattern);
    }
    return result;
  }

 private:
  Identified steps() {
    // Cutting a pattern's calls down takes dozens of compiles, and tells nothing more.
    const bool is_pressed = options_.haste >= Haste::pressed && !hit_.in_base;
    const std::optional<Location> of_pattern =
        is_pressed ? locate_in_pattern(runner_, hit_) : std::nullopt;
    const Hit seen = hit_;
    if (std::optional<Identified> early = of_pattern ? std::nullopt : narrow()) return *early;
    Location location = of_pattern ? *of_pattern : locate(runner_, hit_);
    if (options_.guesses || is_settled_at_once(hit_.cause)) {
      if (const auto bucket = bugs_.bucket_roughly(hit_, location))
        return ended_in(*bucket, location);
    }
    hit_.avoids = bugs_.conditions_below(hit_);
    const bool is_pattern = location.step && location.step->kind == CompilerStep::Kind::pattern;
    const auto time = is_pattern && !of_pattern     ? kTimeForPolishOfPattern
                      : is_pressed && location.step ? kTimeIfPressed
                                                    : kTimeForPolish;
    if (!shrink(Depth::full, time)) return {Outcome::interrupted, "", hit_};
    hit_ = with_natural_values(runner_, hit_, constraint(Depth::full));
    // With plainer operands, something may have turned out to be needless.
    if (!location.step) location = locate_by_blame(hit_);
    if (of_pattern) patterns_.push_back(pattern_of(seen, hit_));
    const Bugs::Bucket bucket = bugs_.bucket(hit_, location);
    // Where blaming alone gives the id, a later hit needs no pattern to be recognised.
    if (!is_settled_at_once(hit_.cause) ||
        bucket.id != id_of(locate_by_blame(hit_), hit_.cause.kind))
      patterns_.push_back(pattern_of(hit_, hit_));
    return ended_in(bucket, bucket.is_new ? narrowed_to_kernel(runner_, hit_, location) : location);
  }

  // Cuts the calls down until the blame is settled, and follows it to wherever that leads.
  std::optional<Identified> narrow() {
    while (!is_settled_at_once(hit_.cause)) {
      const Hit seen = hit_;
      if (!shrink(Depth::structure, kTimeForBlame))
        return Identified{Outcome::interrupted, "", hit_};
      const Cause cause = settled_cause(hit_);
      if (!seen.cause.op && is_passed_over(seen, cause, /*is_settled=*/true))
        return Identified{Outcome::passed_over, id_of(cause), hit_};
      if (options_.keeps_own_operators && !seen.cause.op && !seen.keeps_operators && cause.op &&
          std::ranges::count(seen.program.calls, *cause.op, &Call::op) == 0) {
        hit_ = seen;
        hit_.keeps_operators = true;
        continue;
      }
      patterns_.push_back(pattern_of(seen, hit_));
      std::optional<Hit> deeper =
          hit_.target.pipeline->kin.second_opinions.empty() ? deeper_cause(runner_, hit_)
          : options_.doubts_libtorch ? shown_by_pytorch_alone(runner_, hit_, seen.program)
                                     : std::nullopt;
      if (!deeper) break;
      deeper->minimising = hit_.minimising;
      if (seen.in_base) deeper->in_base = deeper->cause;
      hit_ = std::move(*deeper);
      if (is_passed_over(hit_, hit_.cause, /*is_settled=*/false))
        return Identified{Outcome::passed_over, id_of(hit_.cause), hit_};
      if (const auto bucket = recognised(bugs_, hit_, options_.guesses))
        return ended_in(*bucket, {});
    }
    return std::nullopt;
  }

  // False if it was interrupted.
  bool shrink(Depth depth, Clock::duration time) {
    if (options_.haste == Haste::crowded)
      time = depth == Depth::full ? kTimeForPolishIfCrowded : kTimeForBlameIfCrowded;
    const Clock::time_point enough =
        options_.haste != Haste::none ? Clock::now() + time : Clock::time_point::max();
    bool is_interrupted = false;
    const auto may_go_on = [&] {
      is_interrupted = is_interrupted || !options_.may_go_on();
      return !is_interrupted && Clock::now() < enough;
    };
    hit_ = minimise(runner_, hit_, may_go_on, depth, constraint(depth));
    // A worker's death cost the time that it took, and is not to be met again for the lack of it.
    return hit_.is_minimal || !is_interrupted || is_fatal(hit_.cause.kind);
  }

  std::function<bool(const Hit&)> constraint(Depth depth) const {
    return options_.constraint ? options_.constraint(hit_, depth) : [](const Hit&) { return true; };
  }

  bool is_passed_over(const Hit& hit, const Cause& cause, bool is_settled) const {
    return options_.is_passed_over && options_.is_passed_over(hit, cause, is_settled);
  }

  Identified ended_in(const Bugs::Bucket& bucket, const Location& location) const {
    return {bucket.is_new ? Outcome::new_bug : Outcome::old_bug, bucket.id, hit_, location,
            bucket.trigger};
  }

  Runner& runner_;
  Bugs& bugs_;
  const IdentifyOptions& options_;
  Hit hit_;
  std::vector<Pattern> patterns_;  // How it has looked on its way.
};

}  // namespace

std::optional<Bugs::Bucket> recognised(Bugs& bugs, const Hit& hit, bool guesses) {
  if (auto bucket = guesses ? bugs.recognise(hit) : std::nullopt) return bucket;
  if (!is_settled_at_once(hit.cause)) return std::nullopt;
  return bugs.bucket_roughly(hit, locate_by_blame(hit));
}

std::optional<Bugs::Bucket> recognised_by_step(Runner& runner, Bugs& bugs, const Hit& hit) {
  const auto suspects = bugs.suspect_steps(hit);
  std::vector<CompilerStep> steps;
  for (const auto& suspect : suspects) add_missing(steps, {suspect.first});
  if (!steps.empty()) steps = curing_steps(runner, hit, steps);
  if (steps.empty()) return std::nullopt;
  const std::string id =
      std::ranges::find(suspects, steps[0], &std::pair<CompilerStep, std::string>::first)->second;
  const bool shows_operator = std::ranges::count_if(hit.program.calls, [](const Call& x) {
                                return !has_trait(x.op, OpTrait::view);
                              }) <= 1;
  return bugs.count_hit(id, hit, shows_operator, steps[0]);
}

Identified identify(Runner& runner, Bugs& bugs, Hit hit, const IdentifyOptions& options) {
  return Identifier(runner, bugs, std::move(hit), options).run();
}

}  // namespace stridefuzz
