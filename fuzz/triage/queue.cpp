#include "fuzz/triage/queue.h"

#include "fuzz/store/store.h"
#include "generators/trials.h"
#include "oracle/repro/prerequisites.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

constexpr size_t kFewCalls = 3;  // Such a hit is minimised in a few checks.

bool names_operator(const TriageJob& job) { return job.hit && job.hit->cause.op; }

// PyTorch has many bugs with NaN and the like, and in eager's out= kernels. They are of low
// priority, and are not to keep a regression waiting.
bool needs_extremes(const TriageJob& job) {
  if (!job.hit) return false;
  const bool is_of_out = pipeline_named(job.stored.pipeline)->role.checks_eager &&
                         job.hit->cause.op && has_trait(*job.hit->cause.op, OpTrait::has_out);
  return is_of_out || has_extreme_values(job.hit->program);
}

// Errors and wrong layouts are many, and both end as an error for the user, so there the cheapest
// go first. A witness only ranks a bug, so it waits until those are told.
auto rank_of(const TriageJob& job) {
  const Kind kind = kind_named(job.stored.kind)->kind;
  return std::tuple(job.urgency(), kind == Kind::accepts, is_fatal(kind),
                    !job.stored.finding.empty(), pipeline_named(job.stored.pipeline)->effort.cost,
                    is_metadata(kind));
}

}  // namespace

std::string text_of(const Hit& hit, const Environment& environment,
                    const std::vector<Expectation>& expected) {
  Program program = hit.program;
  if (is_cuda(environment.device)) program.device = environment.device;
  program.prerequisites = prerequisites_of(hit.target, environment);
  program.expected = expected;
  return to_text(program);
}

Program program_of(const StoredJob& job) {
  Program program = parse_program(job.program, kStoreFileName);
  program.device.clear();
  program.prerequisites.clear();
  return program;
}

const KindInfo* kind_named(std::string_view name) {
  const auto found = std::ranges::find(kind_table(), name, &KindInfo::name);
  return found == kind_table().end() ? nullptr : &*found;
}

Urgency TriageJob::urgency() const {
  const Kind kind = kind_named(stored.kind)->kind;
  const Cost cost = pipeline_named(stored.pipeline)->effort.cost;
  const bool is_long = cost != Cost::cheap && hit && hit->program.calls.size() > kFewCalls;
  if ((is_silent(kind) || is_fatal(kind)) && stored.finding.empty()) {
    return needs_extremes(*this) ? Urgency::extreme
           : is_long             ? Urgency::grave_but_long
                                 : Urgency::grave;
  }
  const bool is_expensive = cost == Cost::expensive;
  return is_expensive || kind == Kind::accepts ? Urgency::costly : Urgency::lesser;
}

std::list<TriageQueue::Place>::iterator TriageQueue::place_of(const std::string& id) {
  return std::ranges::find_if(places_, [&](const Place& x) { return x.job.id == id; });
}

bool TriageQueue::add(TriageJob job, const Store& store) {
  const std::lock_guard lock(mutex_);
  if (place_of(job.id) != places_.end()) return true;
  const auto is_alike = [&](const Place& x) { return x.job.stored.symptom == job.stored.symptom; };
  if (job.hit && std::ranges::count_if(places_, is_alike) >= kMostOfOneSymptom) return false;
  store(job.id, job.stored);
  const auto later = std::ranges::upper_bound(places_, rank_of(job), {},
                                              [](const Place& x) { return rank_of(x.job); });
  places_.insert(later, {std::move(job)});
  return true;
}

std::optional<TriageJob> TriageQueue::take(Urgency least) {
  const std::lock_guard lock(mutex_);
  // A hit that names its operator is likely to be recognised once the one before it is done.
  std::set<std::string> in_progress;
  for (const Place& place : places_) {
    if (place.is_taken && names_operator(place.job)) in_progress.insert(place.job.stored.symptom);
  }
  const auto next = std::ranges::find_if(places_, [&](const Place& x) {
    return !x.is_taken && !in_progress.contains(x.job.stored.symptom);
  });
  if (next == places_.end() || next->job.urgency() > least) return std::nullopt;
  next->is_taken = true;
  return next->job;
}

void TriageQueue::finish(const std::string& id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(places_, [&](const Place& x) { return x.job.id == id; });
}

void TriageQueue::put_back(TriageJob job) {
  const std::lock_guard lock(mutex_);
  const auto place = place_of(job.id);
  *place = {std::move(job)};
}

bool TriageQueue::has_job(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return place_of(id) != places_.end();
}

bool TriageQueue::has_other_hit(const std::string& symptom) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(places_, [&](const Place& x) {
    return !x.is_taken && x.job.stored.finding.empty() && x.job.stored.symptom != symptom &&
           x.job.urgency() < Urgency::costly;
  });
}

bool TriageQueue::is_crowded() const {
  constexpr ptrdiff_t kCrowd = 3;
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(places_, [](const Place& x) {
           return !x.is_taken && x.job.urgency() <= Urgency::extreme;
         }) >= kCrowd;
}

bool TriageQueue::has_symptom(const std::string& symptom) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(places_,
                             [&](const Place& x) { return x.job.stored.symptom == symptom; });
}

std::vector<TriageJob> TriageQueue::remove_if(const std::function<bool(const TriageJob&)>& test) {
  const std::lock_guard lock(mutex_);
  std::vector<TriageJob> removed;
  std::erase_if(places_, [&](const Place& x) {
    if (x.is_taken || !test(x.job)) return false;
    removed.push_back(x.job);
    return true;
  });
  return removed;
}

}  // namespace stridefuzz
