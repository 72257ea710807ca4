#include "fuzz/sources/stock.h"

#include "fuzz/sources/sources.h"
#include "generators/op_table.h"
#include "generators/schemas.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr int kRounds = 4;
constexpr int kMostTurnsInRound = 8;
constexpr int kBranchesForTurn = 6;
constexpr int kParametersForTurn = 4;

// In all rounds together. An in-place or out= form is traced as the functional one.
int turns_of(const std::string& op, const Branches& branches, bool is_named) {
  const bool has_entry = !is_in(FamilyKind::from_schemas, op);
  const bool is_derived = has_trait(op, OpTrait::writes) && !is_in(FamilyKind::writes, op);
  const auto own = branches.find(op);
  if (is_derived) return has_entry || is_named ? 1 : 0;
  const bool falls_back = own != branches.end() && own->second == 0;
  if ((own == branches.end() || falls_back) && !has_entry) return is_named ? kRounds : 0;
  // What there is to get wrong in these lies in the code generators, where `numerics` looks.
  const bool is_plain = own != branches.end() && own->second < kBranchesForTurn / 2 &&
                        has_trait(op, OpTrait::pointwise);
  if ((falls_back || is_plain) && !is_named) return 1;
  // A composite operator has no rule, but its arguments go on to those that have.
  const Schema* schema = schema_of(op);
  const int parameters = schema != nullptr ? static_cast<int>(schema->parameters.size()) : 0;
  const int turns = std::min(1 + (own == branches.end() ? 0 : own->second / kBranchesForTurn) +
                                 parameters / kParametersForTurn,
                             kMostTurnsInRound);
  return has_entry ? turns * kRounds : has_trait(op, OpTrait::pointwise) ? 2 : (turns + 1) / 2;
}

// Each round has every operator that has the turns for it, so a short run misses none of those.
std::vector<std::string> in_rounds(const Policy& policy, Branches branches, uint64_t seed) {
  for (const auto& [op, count] : Branches(branches)) {
    if (!is_backward_kernel(op) || facts_of(op).counterpart.empty()) continue;
    for (const std::string& forward : ops_matching(facts_of(op).counterpart))
      branches[forward] += count;
  }
  std::array<std::vector<std::string>, kRounds> rounds;
  size_t next = 0;
  for (const std::string& op : shuffled(policy.ops.empty() ? op_names() : policy.ops, seed)) {
    if (!allows(policy, op_named(op))) continue;
    for (int turns = turns_of(op, branches, !policy.ops.empty()); turns > 0; --turns)
      rounds.at(next++ % kRounds).push_back(op);
  }
  std::vector<std::string> all;
  for (const auto& round : rounds)
    std::ranges::copy(shuffled(round, ++seed), std::back_inserter(all));
  return all;
}

std::vector<std::string> links_for(const Policy& policy) {
  using enum FamilyKind;
  std::vector<std::string> links;
  for (const std::string& op : table_op_names()) {
    if (std::set{copies, writes, moves, reductions}.contains(family_of(op).kind))
      links.push_back(op);
  }
  for (const char* name : {"reflection_pad1d", "replication_pad1d", "upsample_nearest1d", "neg",
                           "where.self", "floor_divide", "remainder.Scalar", "add.Scalar",
                           "ge.Scalar", "clamp", "add_.Tensor", "index_put_", "mm", "relu"})
    links.insert(links.end(), 2, aten_schema_name(name));
  std::erase_if(links, [&](const std::string& op) { return !allows(policy, op_named(op)); });
  return links;
}

}  // namespace

Stock stock_for(const std::vector<Target>& targets, const Policy& policy, uint64_t seed,
                bool is_guided, const Branches& branches) {
  Stock stock{.targets = targets,
              .is_guided = is_guided,
              .varies_programs = is_guided && policy.min_calls < policy.max_calls,
              .has_named_ops = !policy.ops.empty(),
              .takes_writes = policy.support.writes};
  if (!is_guided) return stock;
  for (const std::string& op : policy.ops.empty() ? table_op_names() : policy.ops) {
    const size_t times = is_in(FamilyKind::minor, op) ? 1 : 2;
    if (allows(policy, op_named(op))) stock.aims.insert(stock.aims.end(), times, op);
  }
  const Policy numeric = for_numerics(policy);
  for (const std::string& op : op_names()) {
    if (is_in(FamilyKind::from_schemas, op) && policy.support.takes(op))
      stock.from_schemas.push_back(op);
    if (is_in(FamilyKind::views, op)) continue;
    // All pointwise operators walk their operands by the same code.
    const Schema* schema = schema_of(op);
    if (!has_trait(op, OpTrait::pointwise) && (schema == nullptr || !schema->is_random))
      stock.kernels.push_back(op);
    // A reduction has its own code for each dtype, and for the tail of a vector.
    if (allows(numeric, op_named(op)) && !has_trait(op, OpTrait::writes))
      stock.numerics.insert(stock.numerics.end(), is_in(FamilyKind::reductions, op) ? 3 : 1, op);
  }
  stock.operators = in_rounds(policy, branches, seed);
  stock.links = links_for(policy);
  for (auto* ops :
       {&stock.aims, &stock.from_schemas, &stock.kernels, &stock.numerics, &stock.links})
    *ops = shuffled(*ops, seed);
  return stock;
}

}  // namespace stridefuzz
