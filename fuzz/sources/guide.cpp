#include "fuzz/sources/guide.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/os/errors.h"
#include "fuzz/store/store.h"
#include "generators/op_table.h"
#include "program/text.h"

namespace stridefuzz {

void Guide::inherit(const Features& features, const std::vector<std::string>& corpus) {
  coverage_.add(features);
  for (const std::string& text : corpus) corpus_.push_back(parse_program(text, kStoreFileName));
}

void Guide::begin(Stock stock, const Policy& policy, const std::vector<std::string>& chosen) {
  stock_ = std::move(stock);
  double total = 0;
  for (const Source& source : sources()) {
    const bool is_chosen = std::ranges::count(chosen, source.name) > 0;
    const bool applies = source.applies(stock_) && (source.scenarios || stock_.takes_programs);
    if (is_chosen && !applies) {
      throw UsageError(fmt::format("--source {}: it makes nothing for these pipelines and options",
                                   source.name));
    }
    if (!is_chosen && (!chosen.empty() || !applies)) continue;
    total += claims_.emplace_back(Claim{&source, source.weight_with(stock_)}).weight;
  }
  if (claims_.empty()) throw UsageError("no source makes anything for these pipelines and options");
  // Each goes on from about where the earlier runs with this seed have left it.
  for (Claim& claim : claims_) {
    claim.turns = static_cast<uint64_t>(static_cast<double>(count_) * claim.weight / total);
  }
  // An earlier run may have had other operators to choose from.
  std::erase_if(corpus_, [&](const Program& program) {
    return std::ranges::any_of(program.calls, [&](const Call& call) {
      const bool is_chosen = policy.ops.empty() || is_in(FamilyKind::views, call.op) ||
                             std::ranges::count(policy.ops, call.op) > 0;
      return !is_chosen || policy.missing_ops.contains(call.op);
    });
  });
}

// Smooth weighted round robin, which spreads each source's turns evenly.
Guide::Claim& Guide::next_claim() {
  double total = 0;
  for (Claim& claim : claims_) {
    const double weight = claim.weight * (boost_ ? boost_(*claim.source) : 1);
    claim.credit += weight;
    total += weight;
  }
  Claim& due = *std::ranges::max_element(claims_, {}, &Claim::credit);
  due.credit -= total;
  return due;
}

std::vector<Program> Guide::parents_from_corpus(uint64_t number) {
  const std::lock_guard lock(mutex_);
  SeededChoices choices(~seed_, number);
  std::vector<Program> parents(std::min<size_t>(kMostCandidates / 2, corpus_.size()));
  for (Program& parent : parents) parent = corpus_[choices.below(std::ssize(corpus_))];
  return parents;
}

Generated Guide::choose(const std::vector<Generated>& candidates, const Source& source) {
  const std::lock_guard lock(mutex_);
  Generated best = std::ranges::max(candidates, {}, [&](const Generated& x) {
    if (!x.program) return -1.0;
    // One without features is one on which eager died.
    return x.features.empty() ? std::numeric_limits<double>::infinity()
                              : coverage_.novelty_of(x.features, x.program->calls.size());
  });
  if (coverage_.add(best.features) && stock_.is_guided && source.is(SourceTrait::joins_corpus))
    corpus_.push_back(*best.program);
  if (corpus_.size() > kCorpusSize) corpus_.pop_front();
  return best;
}

std::optional<Guide::Next> Guide::next(const Generate& generate, const Policy& policy,
                                       uint64_t limit) {
  std::unique_lock lock(mutex_);
  if (count_ >= limit) return std::nullopt;
  Claim& claim = next_claim();
  const Source& source = *claim.source;
  const uint64_t number = count_++;
  const uint64_t turn = claim.turns++;
  const Turnstile::Ticket ticket(turnstile_, number);
  if (source.scenarios) return Next{number, {}, &source, turn};
  Order order = source.order({stock_, policy, seed_, number, turn});
  lock.unlock();

  // In Python, a candidate costs as much as a check.
  if (!custom_family().ops.empty()) order.count = 1;
  // The parents are among the programs before this one.
  if (stock_.is_guided && source.is(SourceTrait::mutates_corpus)) {
    ticket.await_turn();
    order.parents = parents_from_corpus(number);
  }
  const std::vector<Generated> candidates = generate(order);
  if (stock_.is_guided) ticket.await_turn();
  return Next{number, choose(candidates, source), &source};
}

}  // namespace stridefuzz
