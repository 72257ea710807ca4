#include "fuzz/guide.h"

#include <algorithm>

#include "generators/choices.h"

namespace stridefuzz {
namespace {

constexpr uint64_t kCandidates = 6;
constexpr uint64_t kMutants = 3;
constexpr size_t kCorpusSize = 2000;

}  // namespace

std::optional<std::pair<uint64_t, Generated>> Guide::next(EngineClient& engine,
                                                          const Policy& policy, uint64_t limit) {
  const std::lock_guard lock(mutex_);
  if (count_ >= limit) return std::nullopt;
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
  const Generated best = std::ranges::max(engine.generate(order), {}, [&](const Generated& x) {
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
