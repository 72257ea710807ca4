#include "fuzz/schedule/schedule.h"

#include <algorithm>
#include <utility>

#include "generators/op_table.h"

namespace stridefuzz {
namespace {

constexpr size_t kMostWaiting = 600;
constexpr size_t kCallsInFullBatch = 48;
constexpr size_t kCostOfSymbols = 3;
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

void Schedule::rely_on_screens(const std::function<bool(const Target&)>& is_lacking) {
  const std::lock_guard lock(mutex_);
  // One that is skipped takes no time, and so would take every program from its twin.
  std::erase_if(queues_, [&](const Queue& x) {
    return x.target.pipeline->role.screens_loops && x.period > 1 && is_lacking(x.target);
  });
  for (Queue& queue : queues_) {
    queue.is_for_kernels = std::ranges::any_of(queues_, [&](const Queue& x) {
      const Pipeline& screen = *x.target.pipeline;
      return screen.role.screens_loops && !is_lacking(x.target) &&
             screen.kin.stands_for == queue.target.pipeline->name;
    });
    if (queue.is_for_kernels) queue.coverage = Coverage(/*worth_of_minor=*/1, /*overhead=*/1);
  }
  count_starting();
}

// Building a pack's kernels has a fixed cost of seconds, which a timed run spreads over many calls.
Schedule::Room Schedule::room_in(const Queue& queue) const {
  const Target& target = queue.target;
  if (!budget_.is_timed() || !target.pipeline->code.builds_kernels)
    return {static_cast<size_t>(target.batch()), kCallsInFullBatch};
  const size_t calls = budget_.calls_in_pack() / (target.dynamic ? kCostOfSymbols : 1);
  return {calls, calls};
}

bool Schedule::is_due(const Queue& queue) const {
  const auto [programs, calls] = room_in(queue);
  if (queue.period > 1 && !budget_.is_timed())
    return queue.offered % (queue.period * programs) == 0;
  return (queue.period == 1 || budget_.is_due(queue.target)) &&
         (queue.waiting.size() >= programs || calls_in(queue.waiting) >= calls);
}

std::vector<Assignment> Schedule::offer(const Offer& offer, const Features& features,
                                        const std::vector<Hit>& hits) {
  const std::lock_guard lock(mutex_);
  const auto is = [&](SourceTrait x) { return offer.source != nullptr && offer.source->is(x); };
  const bool is_block = is(SourceTrait::only_kernels);
  const bool is_heavy = is(SourceTrait::one_call) && has_heavy_call(offer.program);
  std::vector<Assignment> due;
  for (Queue& queue : queues_) {
    if (!takes_constructs_of(offer.program, queue.target) ||
        (is_block && !takes_blocks(queue.target)))
      continue;
    const bool lowers = queue.target.pipeline->code.parts.contains(CompilerPart::lowering);
    Offer& own =
        queue.waiting.emplace_back(Waiting{offer, features, {offer.source, is_heavy && lowers}})
            .offer;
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
double Schedule::stride_of(const Claim& claim, const Queue& queue) const {
  constexpr double kCostOfHeavyCall = 6;
  const auto& [source, is_heavy] = claim;
  constexpr double kLeastWeight = 1e-3;
  if (!is_guided_ || source == nullptr || !queue.target.pipeline->is_compiler()) return 0;
  return (is_heavy ? kCostOfHeavyCall : 1) /
         std::max(source->weight_in(queue.target, queue.is_for_kernels) * budget_.boost_of(*source),
                  kLeastWeight);
}

// The lowerings for the CPU and for a GPU are mostly the same code.
void Schedule::withdraw_from_twins(const Offer& offer, const Queue& taker) {
  for (Queue& queue : queues_) {
    if (&queue != &taker && queue.target.pipeline->role.screens_loops && queue.period > 1)
      std::erase_if(queue.waiting,
                    [&](const Waiting& x) { return x.offer.counted == offer.counted; });
  }
}

Assignment Schedule::take_from(Queue& queue) {
  const Pipeline& pipeline = *queue.target.pipeline;
  const bool picks = queue.period > 1;
  // One backward makes a whole batch a training graph, and a backend may differ in inference.
  queue.is_training_turn = !queue.is_training_turn;
  const auto is_of_turn = [&](const Waiting& x) {
    return !picks || !pipeline.code.is_users ||
           x.offer.program.has_backward() == queue.is_training_turn;
  };
  if (std::ranges::none_of(queue.waiting, is_of_turn))
    queue.is_training_turn = !queue.is_training_turn;
  const auto place_of = [&](const Waiting& x) {
    return std::pair(!is_of_turn(x), queue.clocks[x.claim] + stride_of(x.claim, queue));
  };
  const Room room = room_in(queue);
  Assignment assignment{queue.target};
  size_t calls = 0;
  while (assignment.offers.size() < room.programs && (calls < room.calls || !picks) &&
         !queue.waiting.empty()) {
    std::vector<std::pair<bool, double>> places;
    std::ranges::transform(queue.waiting, std::back_inserter(places), place_of);
    const std::pair<bool, double> first = std::ranges::min(places);
    if (first.first) break;
    std::vector<double> novelties;
    for (const Waiting& x : queue.waiting) {
      novelties.push_back(
          places[novelties.size()] != first ? -1
          : !is_guided_                     ? 0
          : pipeline.code.parts.contains(CompilerPart::lowering)
              ? queue.coverage.freshness_of(x.features)
              : queue.coverage.novelty_of(x.features, x.offer.program.calls.size()));
    }
    const auto best =
        queue.waiting.begin() + (std::ranges::max_element(novelties) - novelties.begin());
    ++queue.taken;
    queue.coverage.add(best->features);
    const Offer& offer = assignment.offers.emplace_back(best->offer);
    const size_t own = offer.program.calls.size();
    // In a pack a program costs by its calls.
    queue.clocks[best->claim] +=
        stride_of(best->claim, queue) * (pipeline.effort.trials > 0 ? static_cast<double>(own) : 1);
    calls += own - offer.exclusions.calls.size();
    if (pipeline.role.screens_loops) withdraw_from_twins(offer, queue);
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
