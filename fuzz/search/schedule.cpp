#include "fuzz/search/schedule.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "generators/op_table.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr size_t kMostWaiting = 200;
constexpr size_t kCallsInFullBatch = 48;
constexpr int kCallsInRound = 3000;
// In seconds. A short run is to have some findings of the quick pipelines before it pays that.
constexpr double kStartUpOfInductor = 10;
constexpr size_t kAimedPeriod = 3;
// Most of the wrong values in its own kernels need only one call, on the right dtype and values.
constexpr std::array kTurnsInInductor{Theme::pattern, Theme::numerics, Theme::numerics,
                                      Theme::plain, Theme::numerics};

// Beside a target with a period of 1, it would get one program in so many.
size_t period_of(const Target& target) {
  const Pipeline& pipeline = *target.pipeline;
  if (target.dynamic) return 100;
  if (pipeline.cost == Cost::cheap)
    return pipeline.checks_eager && pipeline.checks == nullptr ? 4 : 1;
  return pipeline.cost == Cost::expensive || target.batch() > 1 ? 8 : 6;
}

double usual_turn_of(const Target& target) {
  const Cost cost = target.pipeline->cost;
  return cost == Cost::expensive ? 4 : cost == Cost::moderate ? 0.5 : 0.05;
}

template <typename Waiting>
size_t calls_in(const Waiting& waiting) {
  size_t calls = 0;
  for (const auto& entry : waiting) calls += entry.offer.program.calls.size();
  return calls;
}

// A pipeline that is built on one that gets a call wrong would only show that again.
Exclusions exclusions_for(const Target& target, const Program& program,
                          const std::vector<Hit>& hits) {
  Exclusions exclusions;
  for (const Hit& hit : hits) {
    const bool may_differ =
        std::ranges::count(target.pipeline->overrides, hit.target.pipeline->name) > 0;
    if (target.pipeline->includes(*hit.target.pipeline) && !may_differ)
      exclusions.add(hit, program);
  }
  return exclusions;
}

// Inductor's cost is by the call, so one that it has had makes way. Around a write all calls stay,
// since a bug there lies in their order.
void leave_out_stale_calls(Offer& offer, std::map<std::pair<std::string, bool>, int>& times_given) {
  const Program& program = offer.program;
  const bool writes = std::ranges::any_of(
      program.calls, [](const Call& call) { return is_in(FamilyKind::writes, call.op); });
  // As a long campaign goes on, each operator gets more turns.
  const int turns =
      1 + std::accumulate(times_given.begin(), times_given.end(), 0,
                          [](int sum, const auto& entry) { return sum + entry.second; }) /
              kCallsInRound;
  std::set<size_t> stale;
  bool has_fresh_call = false;
  for (size_t index = 0; index < program.calls.size(); ++index) {
    const std::string& op = program.calls[index].op;
    if (is_in(FamilyKind::views, op) || offer.exclusions.calls.contains(index)) continue;
    int& times = times_given[{op, program.has_backward()}];
    if (times >= (is_in(FamilyKind::minor, op) ? turns : 3 * turns)) {
      stale.insert(index);
    } else {
      has_fresh_call = true;
      ++times;
    }
  }
  // The most novel program has no fresh call only if there are few operators to choose from.
  if (has_fresh_call && !writes) offer.exclusions.calls.merge(stale);
}

}  // namespace

Schedule::Schedule(const std::vector<Target>& targets, bool is_guided, bool is_timed)
    : is_guided_(is_guided), is_timed_(is_timed) {
  const size_t least = period_of(std::ranges::min(targets, {}, period_of));
  double importance = 0;
  for (const Target& target : targets) {
    if (period_of(target) == least) importance += importance_of(target);
    if (period_of(target) == least && target.batch() == 1) {
      immediate_.push_back(target);
    } else {
      queues_.push_back({target, (period_of(target) + least - 1) / least,
                         Budget(importance_of(target), usual_turn_of(target),
                                target.pipeline->takes_options() ? kStartUpOfInductor : 0)});
    }
  }
  of_cheapest_ = Budget(importance, 0);
}

bool Schedule::is_due(const Queue& queue) const {
  const size_t batch = queue.target.batch();
  if (queue.period == 1)
    return queue.waiting.size() >= batch || calls_in(queue.waiting) >= kCallsInFullBatch;
  return is_timed_ ? queue.waiting.size() >= batch && queue.budget.is_behind(of_cheapest_)
                   : queue.offered % (queue.period * batch) == 0;
}

std::vector<Assignment> Schedule::offer(const Offer& offer, const Features& features,
                                        const std::vector<Hit>& hits) {
  const std::lock_guard lock(mutex_);
  std::vector<Assignment> due;
  for (Queue& queue : queues_) {
    if (!takes_constructs_of(offer.program, queue.target)) continue;
    Offer& own = queue.waiting.emplace_back(Waiting{offer, features}).offer;
    own.exclusions = exclusions_for(queue.target, offer.program, hits);
    own.calls_to_blame = own.exclusions.calls.size();
    if (own.theme == Theme::pattern && !queue.target.pipeline->takes_options() &&
        !queue.target.pipeline->is_extension())
      own.theme = Theme::plain;
    if (queue.waiting.size() > kMostWaiting) queue.waiting.pop_front();
    ++queue.offered;
    if (!is_due(queue)) continue;
    queue.budget.begin_turn();
    due.push_back(take_from(queue));
  }
  return due;
}

Budget& Schedule::budget_of(const Target& target) {
  const auto queue = std::ranges::find(queues_, target, &Queue::target);
  return queue == queues_.end() || queue->period == 1 ? of_cheapest_ : queue->budget;
}

void Schedule::charge(const Target& target, double seconds) {
  const std::lock_guard lock(mutex_);
  budget_of(target).end_turn(seconds);
}

void Schedule::reward(const Target& target, double gain) {
  const std::lock_guard lock(mutex_);
  budget_of(target).reward(gain);
}

std::vector<Assignment> Schedule::flush() {
  const std::lock_guard lock(mutex_);
  std::vector<Assignment> due;
  for (Queue& queue : queues_) {
    if (queue.period == 1 || queue.taken == 0) due.push_back(take_from(queue));
  }
  return due;
}

// Every other pick of a compiler's goes to the theme whose turn it is. Only with symbolic sizes is
// there arithmetic on them to get wrong, so there that theme has half of those.
Theme Schedule::theme_due(const Queue& queue) {
  const Pipeline& pipeline = *queue.target.pipeline;
  const size_t turn = queue.taken / 2;
  if (!pipeline.is_compiler()) return Theme::plain;
  const bool is_lowered = pipeline.takes_options() && !pipeline.only_screens;
  if (queue.taken % 2 == 0 && is_lowered)
    return kTurnsInInductor.at(turn % kTurnsInInductor.size());
  if (queue.taken % 2 == 0)
    return turn % kAimedPeriod == 0 || pipeline.only_screens ? Theme::pattern : Theme::plain;
  if (pipeline.only_screens) return turn % 2 == 0 ? Theme::idioms : Theme::pattern;
  return queue.target.dynamic && turn % 2 == 0 ? Theme::numbers
                                               : queue.themes[turn % queue.themes.size()];
}

// Only a compiler can show how it treats writes and aliases, so half of its other picks go to
// those. They would never win against the many operators and layouts that it has not had.
double Schedule::appeal_of(const Waiting& waiting, const Queue& queue) const {
  constexpr double kAboveAllOthers = 1e9;
  if (!is_guided_) return 0;
  const Theme due = theme_due(queue);
  if (due == Theme::pattern && waiting.offer.theme == due) return kAboveAllOthers;
  const size_t calls = waiting.offer.program.calls.size();
  const double of_all = queue.coverage.novelty_of(waiting.features, calls);
  if (due != Theme::plain && waiting.offer.theme == due) return kAboveAllOthers + of_all;
  if (queue.taken / 2 % 2 == 0 || !queue.target.pipeline->is_compiler()) return of_all;
  const double of_writes = queue.coverage.novelty_of_writes(waiting.features, calls);
  // Without a write, a program comes last.
  return of_writes > 0 ? of_writes : -1 / of_all;
}

Assignment Schedule::take_from(Queue& queue) const {
  const Pipeline& pipeline = *queue.target.pipeline;
  const bool picks = queue.period > 1;
  // One backward makes a whole batch a training graph, and inference has passes of its own.
  queue.is_training_turn = !queue.is_training_turn;
  const auto is_of_turn = [&](const Waiting& x) {
    return !picks || (!pipeline.takes_options() && !pipeline.is_users) ||
           x.offer.program.has_backward() == queue.is_training_turn;
  };
  if (std::ranges::none_of(queue.waiting, is_of_turn))
    queue.is_training_turn = !queue.is_training_turn;
  Assignment assignment{queue.target};
  size_t calls = 0;
  while (std::ssize(assignment.offers) < queue.target.batch() &&
         (calls < kCallsInFullBatch || !picks)) {
    auto best = queue.waiting.end();
    double greatest = 0;
    for (auto x = queue.waiting.begin(); x != queue.waiting.end(); ++x) {
      if (!is_of_turn(*x)) continue;
      const double appeal = appeal_of(*x, queue);
      if (best == queue.waiting.end() || appeal > greatest)
        std::tie(best, greatest) = std::pair(x, appeal);
    }
    if (best == queue.waiting.end()) break;
    ++queue.taken;
    queue.coverage.add(best->features);
    Offer& offer = assignment.offers.emplace_back(best->offer);
    if (is_guided_ && picks && pipeline.cost == Cost::expensive && offer.theme == Theme::plain)
      leave_out_stale_calls(offer, queue.times_given);
    calls += offer.program.calls.size() - offer.exclusions.calls.size();
    queue.waiting.erase(best);
  }
  return assignment;
}

Program fitted_to(const Target& target, Program program) {
  if (!target.pipeline->runs_backward) drop_backward(program);
  if (target.dynamic || target.pipeline->is_in_engine()) return program;
  const Binding first = program.bindings[0];
  std::erase_if(program.bindings, [&](const Binding& binding) {
    return std::ranges::any_of(program.inputs, [&](const Input& input) {
      return evaluate(input.sizes, binding) != evaluate(input.sizes, first);
    });
  });
  return tidied(program);
}

}  // namespace stridefuzz
