#include "fuzz/search/schedule.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "generators/op_table.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr size_t kMostWaiting = 1000;
constexpr size_t kCallsInFullBatch = 48;
constexpr int kCallsInRound = 3000;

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

Schedule::Schedule(const std::vector<Target>& targets, bool is_guided) : is_guided_(is_guided) {
  const auto period_of = [](const Target& target) { return target.mode().period; };
  const int least = period_of(std::ranges::min(targets, {}, period_of));
  for (const Target& target : targets) {
    if (period_of(target) == least) base_share_ = std::max(base_share_, target.mode().share);
    if (period_of(target) == least && target.mode().batch == 1) {
      immediate_.push_back(target);
    } else {
      queues_.push_back({target, static_cast<size_t>((period_of(target) + least - 1) / least)});
    }
  }
}

std::vector<Assignment> Schedule::offer(const Program& program, const Features& features,
                                        const std::vector<Hit>& hits,
                                        const std::shared_ptr<std::once_flag>& counted) {
  const std::lock_guard lock(mutex_);
  std::vector<Assignment> due;
  for (Queue& queue : queues_) {
    const size_t batch = queue.target.mode().batch;
    const Exclusions exclusions = exclusions_for(queue.target, program, hits);
    queue.waiting.push_back({{program, exclusions, exclusions.calls.size(), counted}, features});
    if (queue.waiting.size() > kMostWaiting) queue.waiting.pop_front();
    const Mode& mode = queue.target.mode();
    const bool may_run =
        queue.period == 1 || (std::cmp_greater_equal(queue.offered, mode.delay) &&
                              queue.seconds * base_share_ <= base_seconds_ * mode.share);
    const bool is_full = queue.period == 1 && calls_in(queue.waiting) >= kCallsInFullBatch;
    if ((++queue.offered % (queue.period * batch) == 0 || is_full) && may_run) {
      due.push_back(take_from(queue));
    }
  }
  return due;
}

void Schedule::charge(const Target& target, double seconds) {
  const std::lock_guard lock(mutex_);
  const auto queue = std::ranges::find(queues_, target, &Queue::target);
  (queue == queues_.end() || queue->period == 1 ? base_seconds_ : queue->seconds) += seconds;
}

std::vector<Assignment> Schedule::flush() {
  const std::lock_guard lock(mutex_);
  std::vector<Assignment> due;
  for (Queue& queue : queues_) {
    if (queue.period == 1 || !queue.has_had_any) due.push_back(take_from(queue));
  }
  return due;
}

// Only a compiler can show how it treats writes and aliases, so every other turn goes to those.
// They would never win against the many operators and layouts that it has not had.
double Schedule::novelty_of(const Waiting& waiting, const Queue& queue) {
  const size_t calls = waiting.offer.program.calls.size();
  const double of_all = queue.coverage.novelty_of(waiting.features, calls);
  if (!queue.is_turn_of_writes) return of_all;
  const double of_writes = queue.coverage.novelty_of_writes(waiting.features, calls);
  // Without a write, a program comes last.
  return of_writes > 0 ? of_writes : -1 / of_all;
}

// One backward makes a whole batch a training graph, and inference has passes of its own.
void Schedule::keep_one_kind(Queue& queue) {
  const auto is_other_kind = [&](const Waiting& x) {
    return x.offer.program.has_backward() != queue.is_training_turn;
  };
  if (!std::ranges::all_of(queue.waiting, is_other_kind))
    std::erase_if(queue.waiting, is_other_kind);
  queue.is_training_turn = !queue.is_training_turn;
}

Assignment Schedule::take_from(Queue& queue) const {
  if (queue.period > 1 && queue.target.pipeline->cost == Cost::expensive) keep_one_kind(queue);
  Assignment assignment{queue.target};
  size_t calls = 0;
  while (!queue.waiting.empty() && std::ssize(assignment.offers) < queue.target.mode().batch &&
         (calls < kCallsInFullBatch || queue.period == 1)) {
    const auto best = std::ranges::max_element(
        queue.waiting, {}, [&](const Waiting& x) { return is_guided_ ? novelty_of(x, queue) : 0; });
    queue.is_turn_of_writes = !queue.is_turn_of_writes && queue.target.pipeline->is_compiler();
    queue.coverage.add(best->features);
    queue.has_had_any = true;
    Offer& offer = assignment.offers.emplace_back(best->offer);
    if (is_guided_ && queue.period > 1 && queue.target.pipeline->cost == Cost::expensive) {
      leave_out_stale_calls(offer, queue.times_given);
    }
    calls += offer.program.calls.size() - offer.exclusions.calls.size();
    queue.waiting.erase(best);
  }
  queue.waiting.clear();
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
