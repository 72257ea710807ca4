#include "fuzz/guide.h"

#include <algorithm>

#include "fuzz/store/store.h"
#include "generators/op_table.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

constexpr uint64_t kCandidates = 12;
constexpr int kEvenWeight = 7;
constexpr uint64_t kMutants = 6;

constexpr uint64_t kTurns = 8;
constexpr size_t kOpsInTour = 32;

// Most wrong strides come from the order of the dimensions.
constexpr std::array kLayoutsInTurn{LayoutClass::permuted,      LayoutClass::channels_last,
                                    LayoutClass::mixed,         LayoutClass::contiguous,
                                    LayoutClass::channels_last, LayoutClass::sliced,
                                    LayoutClass::permuted,      LayoutClass::expanded};

// Left to chance, float32 would fill its cells long before any other dtype.
void even_out_dtypes(Policy& policy) {
  for (auto& [dtype, weight] : policy.dtypes) weight = std::min(weight, kEvenWeight);
}

// One round, in an order of the seed's.
std::vector<std::string> aims_for(const Policy& policy, uint64_t seed) {
  std::vector<std::string> ops;
  for (const std::string& op : policy.ops.empty() ? op_names() : policy.ops) {
    // A plain write takes a view of any kind, so it has the most to try.
    const size_t times = family_of(op) == "writes" ? 10 : is_minor(op) ? 1 : 2;
    if (allows(policy, op_named(op))) ops.insert(ops.end(), times, op);
  }
  SeededChoices choices(~seed, UINT64_MAX);
  std::vector<std::string> shuffled;
  for (const int64_t index : Dice(choices).permutation(std::ssize(ops))) {
    shuffled.push_back(ops[index]);
  }
  return shuffled;
}

}  // namespace

void Guide::inherit(const Features& features, const std::vector<std::string>& corpus) {
  coverage_.add(features);
  for (const std::string& text : corpus) corpus_.push_back(parse_program(text, kStoreFileName));
}

void Guide::begin(const Policy& policy) {
  aims_ = aims_for(policy, seed_);
  // An earlier run may have had other operators to choose from.
  std::erase_if(corpus_, [&](const Program& program) {
    return std::ranges::any_of(program.calls, [&](const Call& call) {
      const bool is_chosen = policy.ops.empty() || family_of(call.op) == views().name ||
                             std::ranges::count(policy.ops, call.op) > 0;
      return !is_chosen || policy.missing_ops.contains(call.op);
    });
  });
}

Order Guide::aimed(const Policy& policy, int least_calls, int most_calls) {
  Order order{.policy = policy,
              .seed = seed_,
              .first = count_ * kCandidates,
              .count = kCandidates,
              .with_features = true};
  order.policy.first_op = aims_[aimed_count_ % aims_.size()];
  order.policy.first_layouts = {
      {kLayoutsInTurn.at(aimed_count_ / aims_.size() % kLayoutsInTurn.size()), 1}};
  order.policy.ranks = {{2, 2}, {3, 2}, {4, 4}, {5, 1}};
  order.policy.long_program_percent = 0;
  order.policy.reuse_percent = 97;
  order.policy.min_calls = std::max(policy.min_calls, std::min(least_calls, policy.max_calls));
  order.policy.usual_max_calls = std::max(order.policy.min_calls, most_calls);
  // Among short programs there is less to choose.
  if (most_calls < policy.usual_max_calls) order.count = kCandidates / 4;
  if ((aimed_count_ % aims_.size() + aimed_count_ / aims_.size()) % 2 == 1) {
    even_out_dtypes(order.policy);
  }
  ++aimed_count_;
  return order;
}

Order Guide::tour(const Policy& policy) {
  Order order = aimed(policy, 9, 16);
  order.count = kCandidates / 4;
  order.policy.view_percent = 10;
  order.policy.reuse_percent = 70;  // Only a new input can have any layout and dtype.
  even_out_dtypes(order.policy);
  order.policy.ops.clear();
  for (size_t i = 0; i < kOpsInTour; ++i) {
    order.policy.ops.push_back(aims_[(count_ * kOpsInTour / 2 + i) % aims_.size()]);
  }
  return order;
}

Order Guide::open(const Policy& policy) const {
  const uint64_t candidates = steers_ ? kCandidates : 1;
  Order order{.policy = policy,
              .seed = seed_,
              .first = count_ * candidates,
              .count = candidates,
              .with_features = true};
  SeededChoices choices(~seed_, count_);
  while (steers_ && order.parents.size() < std::min<size_t>(kMutants, corpus_.size())) {
    order.parents.push_back(corpus_[choices.below(std::ssize(corpus_))]);
  }
  return order;
}

Order Guide::from_parents(const Policy& policy) const {
  Order order = open(policy);
  order.parents.assign(order.count, parents_[count_ / (kTurns / 2) % parents_.size()]);
  return order;
}

// A cheap pipeline takes little longer for a long program. The dear ones need short programs.
Order Guide::next_order(const Policy& policy) {
  const uint64_t turn = count_ % kTurns;
  if (turn % 4 == 1 && !parents_.empty()) return from_parents(policy);
  if (turn == 0 || aims_.empty()) return open(policy);
  if (turn % 2 == 1 && aims_.size() > kOpsInTour) return tour(policy);
  return turn == 4 ? aimed(policy, 6, 12) : aimed(policy, 1, 2);
}

std::optional<std::pair<uint64_t, Generated>> Guide::next(EngineClient& engine,
                                                          const Policy& policy, uint64_t limit) {
  const std::lock_guard lock(mutex_);
  if (count_ >= limit) return std::nullopt;
  if (!std::exchange(has_begun_, true) && steers_) begin(policy);
  const Generated best =
      std::ranges::max(engine.generate(next_order(policy)), {}, [&](const Generated& x) {
        if (!x.program) return -1.0;
        // One without features is one on which eager died.
        return x.features.empty() ? std::numeric_limits<double>::infinity()
                                  : coverage_.promise_of(x.features, x.program->calls.size());
      });
  if (coverage_.add(best.features) && steers_) corpus_.push_back(*best.program);
  if (corpus_.size() > kCorpusSize) corpus_.pop_front();
  return std::pair(count_++, best);
}

}  // namespace stridefuzz
