#include "fuzz/campaign/backlog.h"

#include <algorithm>
#include <utility>

namespace stridefuzz {
namespace {

constexpr double kShareOfBacklog = 0.08;
constexpr size_t kMostInBacklog = 200;

}  // namespace

bool Backlog::takes(const Verdict& verdict) {
  return !verdict.hits.empty() && std::ranges::all_of(verdict.hits, [](const Hit& hit) {
    return is_metadata(hit.cause.kind) && hit.target.pipeline->takes_options();
  });
}

std::optional<Verdict> Backlog::add(Verdict verdict) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(verdict));
  if (waiting_.size() <= kMostInBacklog) return std::nullopt;
  Verdict oldest = std::move(waiting_.front());
  waiting_.pop_front();
  return oldest;
}

std::optional<Verdict> Backlog::next(Seconds elapsed) {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty() || spent_ > elapsed * kShareOfBacklog) return std::nullopt;
  Verdict oldest = std::move(waiting_.front());
  waiting_.pop_front();
  return oldest;
}

void Backlog::charge(Seconds time) {
  const std::lock_guard lock(mutex_);
  spent_ += time;
}

std::deque<Verdict> Backlog::take_all() {
  const std::lock_guard lock(mutex_);
  return std::exchange(waiting_, {});
}

}  // namespace stridefuzz
