#include "fuzz/sources/stock.h"

#include "fuzz/sources/sources.h"
#include "generators/op_table.h"
#include "generators/schemas.h"
#include "program/operators.h"

namespace stridefuzz {

Stock stock_for(const std::vector<Target>& targets, const Policy& policy, uint64_t seed,
                bool is_guided) {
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
  for (auto* ops : {&stock.aims, &stock.from_schemas, &stock.kernels, &stock.numerics})
    *ops = shuffled(*ops, seed);
  return stock;
}

}  // namespace stridefuzz
