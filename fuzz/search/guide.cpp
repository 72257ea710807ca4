#include "fuzz/search/guide.h"

#include <algorithm>

#include "fuzz/store/store.h"
#include "generators/op_table.h"
#include "generators/schemas.h"
#include "program/operators.h"
#include "program/text.h"

namespace stridefuzz {
namespace {

enum class Turn : uint8_t { open, rotation, brief, writes, chain };
// A cheap pipeline takes little longer for a long program. The expensive ones need short programs.
constexpr std::array kTurns{Turn::open,     Turn::rotation, Turn::rotation, Turn::brief,
                            Turn::writes,   Turn::rotation, Turn::rotation, Turn::chain,
                            Turn::rotation, Turn::rotation, Turn::brief,    Turn::writes};
constexpr uint64_t kMostCandidates = 8;
constexpr uint64_t kMutants = 4;
constexpr uint64_t kParentPeriod = 4;
constexpr uint64_t kPatternPeriod = 3;  // And that of themes.
constexpr uint64_t kKernelPeriod = 7;
// Nothing finds wrong values sooner, so a run begins with these, and few other programs.
constexpr uint64_t kEarlySweeps = 2;
constexpr uint64_t kEarlyPeriod = 32;
constexpr size_t kOpsFromSchemas = 6;
constexpr size_t kOpsInRotation = 24;
constexpr size_t kOpsBesideWrites = 3;
// Most wrong strides come from the order of the dimensions.
constexpr std::array kLayoutsInTurn{LayoutClass::permuted,      LayoutClass::channels_last,
                                    LayoutClass::mixed,         LayoutClass::contiguous,
                                    LayoutClass::channels_last, LayoutClass::sliced,
                                    LayoutClass::permuted,      LayoutClass::expanded};

std::vector<std::string> shuffled(const std::vector<std::string>& ops, uint64_t seed) {
  SeededChoices choices(~seed, UINT64_MAX);
  std::vector<std::string> result;
  for (const int64_t index : Dice(choices).permutation(std::ssize(ops)))
    result.push_back(ops[index]);
  return result;
}

// One round, in an order of the seed's.
std::vector<std::string> aims_for(const Policy& policy, uint64_t seed) {
  std::vector<std::string> ops;
  for (const std::string& op : policy.ops.empty() ? table_op_names() : policy.ops) {
    const size_t times = is_in(FamilyKind::minor, op) ? 1 : 2;
    if (allows(policy, op_named(op))) ops.insert(ops.end(), times, op);
  }
  return shuffled(ops, seed);
}

// Views have no kernel, and all pointwise operators walk their operands by the same code.
std::vector<std::string> ops_with_own_kernels() {
  std::vector<std::string> ops = op_names();
  std::erase_if(ops, [](const std::string& op) {
    const Schema* schema = schema_of(op);
    return has_trait(op, OpTrait::pointwise) || is_in(FamilyKind::views, op) ||
           (schema != nullptr && schema->is_random);
  });
  return ops;
}

// One round. A reduction has its own code for each dtype, and for the tail of a vector.
std::vector<std::string> numerics_for(const Policy& policy) {
  const Policy themed = with_theme(Theme::numerics, policy);
  std::vector<std::string> ops;
  for (const std::string& op : op_names()) {
    if (!allows(themed, op_named(op)) || has_trait(op, OpTrait::writes) ||
        is_in(FamilyKind::views, op))
      continue;
    ops.insert(ops.end(), is_in(FamilyKind::reductions, op) ? 3 : 1, op);
  }
  return ops;
}

}  // namespace

void Guide::inherit(const Features& features, const std::vector<std::string>& corpus) {
  coverage_.add(features);
  for (const std::string& text : corpus) corpus_.push_back(parse_program(text, kStoreFileName));
}

void Guide::begin(const Policy& policy) {
  aims_ = aims_for(policy, seed_);
  without_entries_ = op_names();
  std::erase_if(without_entries_, [&](const std::string& op) {
    return !is_in(FamilyKind::from_schemas, op) || !policy.support.takes(op);
  });
  without_entries_ = shuffled(without_entries_, seed_);
  kernels_ = {shuffled(ops_with_own_kernels(), seed_)};
  numerics_ = {shuffled(numerics_for(policy), seed_)};
  // An earlier run may have had other operators to choose from.
  std::erase_if(corpus_, [&](const Program& program) {
    return std::ranges::any_of(program.calls, [&](const Call& call) {
      const bool is_chosen = policy.ops.empty() || is_in(FamilyKind::views, call.op) ||
                             std::ranges::count(policy.ops, call.op) > 0;
      return !is_chosen || policy.missing_ops.contains(call.op);
    });
  });
}

Order Guide::sized(const Policy& policy, int least_calls, int most_calls, uint64_t count) const {
  Order order{.policy = policy,
              .seed = seed_,
              .first = count_ * kMostCandidates,
              .count = count,
              .with_features = true};
  order.policy.long_program_percent = 0;
  order.policy.min_calls = std::max(policy.min_calls, std::min(least_calls, policy.max_calls));
  order.policy.usual_max_calls = std::max(order.policy.min_calls, most_calls);
  return order;
}

Order Guide::aimed(Order order) {
  order.policy.first_op = aims_[aimed_count_ % aims_.size()];
  order.policy.first_layouts = {
      {kLayoutsInTurn.at(aimed_count_ / aims_.size() % kLayoutsInTurn.size()), 1}};
  order.policy.ranks = {{2, 2}, {3, 2}, {4, 4}, {5, 1}};
  order.policy.reuse_percent = 97;
  if ((aimed_count_ % aims_.size() + aimed_count_ / aims_.size()) % 2 == 1) {
    even_out_dtypes(order.policy);
  }
  ++aimed_count_;
  return order;
}

Order Guide::rotation(const Policy& policy) {
  Order order = aimed(sized(policy, 8, 14, 2));
  order.policy.view_percent = 10;
  order.policy.reuse_percent = 70;  // Only a new input can have any layout and dtype.
  even_out_dtypes(order.policy);
  order.policy.ops.clear();
  for (size_t i = 0; i < kOpsInRotation; ++i) {
    order.policy.ops.push_back(aims_[(count_ * kOpsInRotation / 2 + i) % aims_.size()]);
  }
  return order;
}

Order Guide::writes(const Policy& policy) const {
  Order order = sized(policy, 2, 5, 4);
  order.policy.ops = table_op_names();
  std::erase_if(order.policy.ops,
                [](const std::string& op) { return !is_in(FamilyKind::writes, op); });
  for (size_t i = 0; i < kOpsBesideWrites; ++i) {
    order.policy.ops.push_back(aims_[(count_ + i) % aims_.size()]);
  }
  order.policy.alias_percent *= 2;
  order.policy.backward_percent /= 2;
  return order;
}

Order Guide::open(const Policy& policy) const {
  const uint64_t candidates = is_guided_ ? kMostCandidates : 1;
  return {.policy = policy,
          .seed = seed_,
          .first = count_ * candidates,
          .count = candidates,
          .with_features = true};
}

std::vector<Program> Guide::parents_from_corpus(uint64_t number) {
  const std::lock_guard lock(mutex_);
  SeededChoices choices(~seed_, number);
  std::vector<Program> parents(std::min<size_t>(kMutants, corpus_.size()));
  for (Program& parent : parents) parent = corpus_[choices.below(std::ssize(corpus_))];
  return parents;
}

Order Guide::from_parents(const Policy& policy) const {
  Order order = open(policy);
  order.parents.assign(order.count, parents_[count_ / kParentPeriod % parents_.size()]);
  return order;
}

void Guide::aim_at(std::vector<CompilerPattern> patterns, bool favours_them) {
  favours_patterns_ = favours_them;
  pattern_count_ = count_ / kPatternPeriod;
  SeededChoices choices(~seed_, UINT64_MAX - 1);
  for (const int64_t index : Dice(choices).permutation(std::ssize(patterns)))
    patterns_.push_back(std::move(patterns[index]));
}

Order Guide::around_pattern(const Policy& policy) {
  const uint64_t number = pattern_count_++;
  SeededChoices choices(~seed_, count_);
  Order order = sized(policy, 1, 1, 1);
  order.pattern = patterns_[number % patterns_.size()];
  const uint64_t round = number / patterns_.size();
  const bool is_exact = round == 0 || (!order.pattern->is_example && Dice(choices).chance(20));
  order.near_miss = is_exact         ? NearMiss::none
                    : round % 3 == 1 ? NearMiss::likeliest
                                     : NearMiss::any;
  return order;
}

Order Guide::around_example(const Policy& policy) {
  Order order = sized(policy, 1, 1, 1);
  order.pattern = examples_[example_count_ % examples_.size()];
  order.near_miss = example_count_++ < examples_.size() ? NearMiss::none : NearMiss::any;
  for (const Input& input : order.pattern->program.inputs) {
    const Binding& binding = order.pattern->program.bindings[0];
    order.policy.max_elements = std::max(
        order.policy.max_elements, 16 * geometry_of(input.sizes, input.layout, binding).numel());
  }
  return order;
}

void Guide::favour(const std::vector<std::string>& ops, bool mostly) {
  favoured_ = shuffled(ops, seed_);
  period_of_others_ = mostly ? 4 : 2;
}

Order Guide::favoured(const Policy& policy) {
  Order order = sized(policy, 1, 3, 2);
  order.policy.ops = favoured_;
  order.policy.first_op = favoured_[favoured_count_ % favoured_.size()];
  if (favoured_count_++ / favoured_.size() % 3 == 2)
    order.policy = with_theme(Theme::arguments, order.policy);
  return order;
}

Theme Guide::next_theme() const {
  const bool is_early = kernels_.taken < kEarlySweeps * kernels_.ops.size();
  if (hunts_wrong_values_ && (is_early ? count_ % kEarlyPeriod != 0 : count_ % kKernelPeriod == 1))
    return Theme::kernels;
  if (hunts_wrong_values_ && !favours_patterns_ && count_ % (2 * kPatternPeriod) == 2)
    return Theme::numerics;
  const bool is_extra_turn = favours_patterns_ && count_ % kPatternPeriod == 0 && count_ % 4 != 0;
  if ((count_ % kPatternPeriod == 2 || is_extra_turn) && !patterns_.empty()) return Theme::pattern;
  if (count_ % kPatternPeriod != 1 || themes_.empty()) return Theme::plain;
  return themes_[count_ / kPatternPeriod % themes_.size()];
}

Order Guide::themed(Theme theme, const Policy& policy) {
  if (theme == Theme::pattern) return around_pattern(policy);
  Order order = sized(policy, 1, 1, 2);
  order.policy = with_theme(theme, policy);
  Rota& rota = theme == Theme::kernels ? kernels_ : numerics_;
  if ((theme == Theme::kernels || theme == Theme::numerics) && !rota.ops.empty()) {
    order.count = 1;
    order.policy.min_calls = order.policy.usual_max_calls;
    for (int i = 0; i < order.policy.min_calls; ++i)
      order.policy.ops.push_back(rota.ops[rota.taken++ % rota.ops.size()]);
    order.policy.calls_each_op = true;
  }
  if (theme == Theme::schemas && !without_entries_.empty()) {
    SeededChoices choices(~seed_, count_);
    const int64_t first = choices.below(std::ssize(without_entries_));
    for (size_t i = 0; i < kOpsFromSchemas; ++i)
      order.policy.ops.push_back(without_entries_[(first + i) % without_entries_.size()]);
    order.policy.min_calls = order.policy.usual_max_calls;
  }
  return order;
}

Guide::Plan Guide::plain(const Policy& policy) {
  const Turn turn = kTurns.at(plain_count_++ % kTurns.size());
  if (count_ % kParentPeriod == 1 && !parents_.empty()) return {from_parents(policy)};
  if (turn == Turn::open || aims_.empty()) return {open(policy), Theme::plain, is_guided_};
  if (turn == Turn::chain) return {aimed(sized(policy, 6, 12, 4))};
  if (turn == Turn::rotation && aims_.size() > kOpsInRotation) return {rotation(policy)};
  if (turn == Turn::writes && policy.ops.empty() && policy.support.writes) return {writes(policy)};
  return {aimed(sized(policy, 1, 2, 2))};
}

Guide::Plan Guide::next_plan(const Policy& policy) {
  // An expensive pipeline prefers examples and favoured operators as it does a pattern.
  if (!examples_.empty() && (aims_.empty() || count_ % 2 == 0))
    return {around_example(policy), Theme::pattern};
  if (!favoured_.empty() && count_ % period_of_others_ != period_of_others_ - 1)
    return {favoured(policy), Theme::pattern};
  const Theme theme = next_theme();
  return theme == Theme::plain ? plain(policy) : Plan{themed(theme, policy), theme};
}

Generated Guide::choose(const std::vector<Generated>& candidates, Theme theme) {
  const std::lock_guard lock(mutex_);
  Generated best = std::ranges::max(candidates, {}, [&](const Generated& x) {
    if (!x.program) return -1.0;
    // One without features is one on which eager died.
    return x.features.empty() ? std::numeric_limits<double>::infinity()
                              : coverage_.novelty_of(x.features, x.program->calls.size());
  });
  if (coverage_.add(best.features) && is_guided_ && theme == Theme::plain)
    corpus_.push_back(*best.program);
  if (corpus_.size() > kCorpusSize) corpus_.pop_front();
  return best;
}

std::optional<Guide::Next> Guide::next(const Generate& generate, const Policy& policy,
                                       uint64_t limit) {
  std::unique_lock lock(mutex_);
  if (count_ >= limit) return std::nullopt;
  if (!std::exchange(has_begun_, true) && is_guided_) begin(policy);
  Plan plan = next_plan(policy);
  const uint64_t number = count_++;
  const Turnstile::Ticket ticket(turnstile_, number);
  lock.unlock();

  // In Python, a candidate costs as much as a check.
  if (!custom_family().ops.empty()) plan.order.count = 1;
  if (plan.mutates_corpus) {
    ticket.await_turn();
    plan.order.parents = parents_from_corpus(number);
  }
  const std::vector<Generated> candidates = generate(plan.order);
  if (is_guided_) ticket.await_turn();
  return Next{number, choose(candidates, plan.theme), plan.theme};
}

}  // namespace stridefuzz
