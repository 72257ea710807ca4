#include "fuzz/schedule/schedule.h"

#include <algorithm>
#include <utility>

namespace stridefuzz {
namespace {

constexpr size_t kMostWaiting = 200;
constexpr size_t kCallsInFullBatch = 48;
constexpr int kFirstTurns = 4;
constexpr size_t kCallsInFirstTurn = 3;

// Beside a target with a period of 1, it would get one program in so many.
size_t period_of(const Target& target) {
  const Pipeline& pipeline = *target.pipeline;
  if (target.dynamic) return 100;
  if (pipeline.effort.cost == Cost::cheap)
    return pipeline.role.checks_eager && pipeline.role.checks == nullptr ? 4 : 1;
  return pipeline.effort.cost == Cost::expensive || target.batch() > 1 ? 8 : 6;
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
        std::ranges::count(target.pipeline->kin.overrides, hit.target.pipeline->name) > 0;
    if (target.pipeline->includes(*hit.target.pipeline) && !may_differ)
      exclusions.add(hit, program);
  }
  return exclusions;
}

}  // namespace

Schedule::Schedule(const std::vector<Target>& targets, bool is_guided, Budget& budget)
    : is_guided_(is_guided), budget_(budget) {
  const size_t least = period_of(std::ranges::min(targets, {}, period_of));
  std::set<const Pipeline*> pipelines;
  for (const Target& target : targets) {
    const size_t period = (period_of(target) + least - 1) / least;
    const bool is_first_mode = pipelines.insert(target.pipeline).second;
    budget.open_account(target, /*is_cheapest=*/period == 1);
    if (period == 1 && target.batch() == 1) {
      immediate_.push_back(target);
    } else {
      queues_.push_back(
          {target, period, budget.is_timed() && is_first_mode && period > 1 ? kFirstTurns : 0});
    }
  }
  count_starting();
}

bool Schedule::is_due(const Queue& queue) const {
  const size_t batch = queue.target.batch();
  if (queue.period == 1)
    return queue.waiting.size() >= batch || calls_in(queue.waiting) >= kCallsInFullBatch;
  return budget_.is_timed() ? queue.waiting.size() >= batch && budget_.is_due(queue.target)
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
    if (queue.waiting.size() > kMostWaiting) queue.waiting.pop_front();
    ++queue.offered;
    // A first turn is mostly spent on starting the pipeline, so a job takes one at a time, and
    // only for a program that is short and sound so far.
    if (queue.first_turns > 0 && !queue.is_in_first_turn && due.empty() && hits.empty() &&
        offer.program.calls.size() <= kCallsInFirstTurn) {
      --queue.first_turns;
      queue.is_in_first_turn = true;
      due.push_back({queue.target, {std::move(own)}});
      queue.waiting.pop_back();
      ++queue.taken;
    } else if (is_due(queue)) {
      due.push_back(take_from(queue));
    } else {
      continue;
    }
    budget_.begin_turn(queue.target);
  }
  return due;
}

void Schedule::note_turn(const Target& target, bool has_compared) {
  const std::lock_guard lock(mutex_);
  for (Queue& queue : queues_) {
    if (queue.target.pipeline != target.pipeline) continue;
    queue.is_in_first_turn = false;
    if (has_compared) queue.first_turns = 0;
  }
  count_starting();
}

void Schedule::count_starting() {
  budget_.set_starting(std::ranges::count_if(
      queues_, [](const Queue& x) { return x.first_turns > 0 || x.is_in_first_turn; }));
}

std::vector<Assignment> Schedule::flush() {
  const std::lock_guard lock(mutex_);
  std::vector<Assignment> due;
  for (Queue& queue : queues_) {
    if (queue.period == 1 || queue.taken == 0) due.push_back(take_from(queue));
  }
  return due;
}

// Only a compiler tells the sources apart. One with no weight there gets what no other wants.
double Schedule::stride_of(const Source* source, const Queue& queue) const {
  constexpr double kLeastWeight = 1e-3;
  if (!is_guided_ || source == nullptr || !queue.target.pipeline->is_compiler()) return 0;
  return 1 / std::max(source->weight_in(queue.target) * budget_.boost_of(*source), kLeastWeight);
}

Assignment Schedule::take_from(Queue& queue) {
  const Pipeline& pipeline = *queue.target.pipeline;
  const bool picks = queue.period > 1;
  // One backward makes a whole batch a training graph, and inference has passes of its own.
  queue.is_training_turn = !queue.is_training_turn;
  const auto is_of_turn = [&](const Waiting& x) {
    return !picks || (!pipeline.takes_options() && !pipeline.code.is_users) ||
           x.offer.program.has_backward() == queue.is_training_turn;
  };
  if (std::ranges::none_of(queue.waiting, is_of_turn))
    queue.is_training_turn = !queue.is_training_turn;
  const auto rank_of = [&](const Waiting& x) {
    return std::tuple(
        !is_of_turn(x), queue.clocks[x.offer.source] + stride_of(x.offer.source, queue),
        is_guided_ ? -queue.coverage.novelty_of(x.features, x.offer.program.calls.size()) : 0);
  };
  Assignment assignment{queue.target};
  size_t calls = 0;
  while (std::ssize(assignment.offers) < queue.target.batch() &&
         (calls < kCallsInFullBatch || !picks)) {
    std::vector<std::tuple<bool, double, double>> ranks;
    std::ranges::transform(queue.waiting, std::back_inserter(ranks), rank_of);
    const auto best = queue.waiting.begin() + (std::ranges::min_element(ranks) - ranks.begin());
    if (best == queue.waiting.end() || !is_of_turn(*best)) break;
    ++queue.taken;
    queue.coverage.add(best->features);
    const Offer& offer = assignment.offers.emplace_back(best->offer);
    queue.clocks[offer.source] += stride_of(offer.source, queue);
    calls += offer.program.calls.size() - offer.exclusions.calls.size();
    queue.waiting.erase(best);
  }
  return assignment;
}

Program fitted_to(const Target& target, Program program) {
  if (!target.pipeline->promises.runs_backward) drop_backward(program);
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
