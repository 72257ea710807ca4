#include "generators/op_table.h"

#include <algorithm>

#include "generators/arguments.h"
#include "generators/ops/families.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

OpDef in_place_form(const OpDef& op) {
  std::string name = op.name;
  name.insert(name.rfind('.'), "_");
  const auto draw = [functional = op.draw](Draw& d) {
    d.write_to_next();
    return functional(d);
  };
  return {name, draw, op.traits & (kNotNative | kTameOperands)};
}

// The functional form is tried first, for the sizes and the dtype of its result. `schema` is given
// for a form that has no entry.
OpDef out_form(const OpDef& op, std::string name, const Schema* schema = nullptr) {
  const auto draw = [op, schema](Draw& d) {
    Args args = op.draw(d);
    const Draft::Checkpoint before = d.draft().checkpoint();
    const Value result = d.call(op.name, args);
    if (d.draft().value_named(result.name) == nullptr || !result.usable) throw DeadEnd();
    d.draft().go_back_to(before);
    if (result.requires_grad) throw DeadEnd();
    args.push_back(schema == nullptr
                       ? Arg::keyword("out", d.out_like(result, args))
                       : Arg::keyword(schema->parameters.back().name, d.roomy_out_like(result)));
    return args;
  };
  return {std::move(name), draw, kNotNative | (op.traits & kTameOperands)};
}

// An out= form takes its arguments from the entry of the functional one, if that has one.
Family without_entries(const std::vector<Family>& families) {
  std::map<std::string, OpDef> entries;
  for (const OpDef& op : views().ops) entries.emplace(op.name, op);
  for (const Family& family : families) {
    for (const OpDef& op : family.ops) entries.emplace(op.name, op);
  }
  const auto entry_for = [&](const std::string& name) -> OpDef {
    if (const auto found = entries.find(name); found != entries.end()) return found->second;
    const Schema* schema = schema_of(name);
    // A polynomial takes as many steps as its order says.
    const bool takes_any_value = has_trait(name, OpTrait::pointwise) && !schema->is_random &&
                                 std::ranges::count(schema->parameters, "n", &Parameter::name) == 0;
    return {name, [schema](Draw& d) { return arguments_from(*schema, d); },
            takes_any_value ? 0 : kTameOperands};
  };
  Family rest{.name = "from schemas", .kind = FamilyKind::from_schemas};
  for (const auto& [name, schema] : schemas()) {
    const std::string& functional = facts_of(name).functional_form;
    const Schema* drawn_from = functional.empty() ? &schema : schema_of(functional);
    if (entries.contains(name) || !schema.obstacle.empty() || drawn_from == nullptr) continue;
    rest.ops.push_back(functional.empty() ? entry_for(name)
                                          : out_form(entry_for(functional), name, &schema));
    rest.ops.back().traits |= kNotNative;
  }
  return rest;
}

std::vector<Family> with_derived_forms(std::vector<Family> families) {
  Family in_place{.name = "in place", .weight = 7, .kind = FamilyKind::minor};
  Family out{.name = "out", .weight = 3, .kind = FamilyKind::minor};
  for (const Family& family : families) {
    for (const OpDef& op : family.ops) {
      if ((op.traits & kInPlace) != 0) in_place.ops.push_back(in_place_form(op));
      if ((op.traits & kOut) != 0)
        out.ops.push_back(out_form(op, aten_schema_name(short_name(op.name) + ".out")));
    }
  }
  families.push_back(in_place);
  families.push_back(out);
  families.push_back(without_entries(families));
  return families;
}

Family custom_ops{.name = "custom", .kind = FamilyKind::custom};

const std::map<std::string, const Family*>& families_by_op() {
  static const std::map<std::string, const Family*> kFamilies = [] {
    std::map<std::string, const Family*> all;
    for (const OpDef& op : views().ops) all[op.name] = &views();
    for (const Family& family : compute_families()) {
      for (const OpDef& op : family.ops) all.emplace(op.name, &family);
    }
    return all;
  }();
  return kFamilies;
}

}  // namespace

void Family::add(std::initializer_list<std::string_view> names, const DrawArgs& draw,
                 int more_traits) {
  for (const std::string_view op : names) {
    ops.push_back({aten_schema_name(op), draw, traits | more_traits});
  }
}

const Family& views() {
  static const Family kViews = view_ops();
  return kViews;
}

const std::vector<Family>& compute_families() {
  static const std::vector<Family> kFamilies =
      with_derived_forms({copy_ops(), pointwise_ops(), reduction_ops(), norm_ops(), matmul_ops(),
                          spatial_ops(), movement_ops(), indexing_ops(), write_ops(), loss_ops(),
                          linalg_ops(), complex_ops(), backward_ops()});
  return kFamilies;
}

const Family& custom_family() { return custom_ops; }

void add_custom_ops(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const Schema* schema = schema_of(name);
    // A kernel that nobody here has read may take any value for an index or a size.
    custom_ops.ops.push_back({name, [schema](Draw& d) { return arguments_from(*schema, d); },
                              kNotNative | kTameOperands});
  }
}

bool allows(const Policy& policy, const OpDef& op) {
  const bool is_wild = policy.variety.special_values > 0 || policy.variety.large_size > 0;
  return !(policy.native_only && (op.traits & kNotNative) != 0) &&
         !(is_wild && (op.traits & kTameOperands) != 0) && !policy.missing_ops.contains(op.name) &&
         policy.support.takes(op.name);
}

const OpDef& op_named(const std::string& op) {
  const std::vector<OpDef>& ops = family_of(op).ops;
  return ops.at(std::ranges::find(ops, op, &OpDef::name) - ops.begin());
}

const Family& family_of(const std::string& op) {
  static const Family kNone;
  const auto found = families_by_op().find(op);
  if (found != families_by_op().end()) return *found->second;
  return std::ranges::count(custom_ops.ops, op, &OpDef::name) > 0 ? custom_ops : kNone;
}

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const auto& entry : families_by_op()) names.push_back(entry.first);
  return names;
}

std::vector<std::string> table_op_names() {
  std::vector<std::string> names = op_names();
  std::erase_if(names, [](const std::string& op) { return is_in(FamilyKind::from_schemas, op); });
  return names;
}

std::vector<std::string> ops_matching(std::string_view name) {
  std::vector<std::string> names = op_names();
  std::erase_if(names, [&](const std::string& op) { return !names_op(name, op); });
  for (const std::string& op : names.empty() ? backward_kernels() : std::vector<std::string>()) {
    if (names_op(name, op) && !facts_of(op).counterpart.empty())
      return ops_matching(facts_of(op).counterpart);
  }
  return names;
}

}  // namespace stridefuzz
