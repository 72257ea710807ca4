#include "generators/op_table.h"

#include "generators/ops/families.h"

namespace stridefuzz {

void Family::add(std::initializer_list<std::string_view> names, const DrawArgs& draw) {
  for (const std::string_view name : names) ops.push_back({aten_schema_name(name), draw});
}

const Family& views() {
  static const Family kViews = view_ops();
  return kViews;
}

const std::vector<Family>& compute_families() {
  static const std::vector<Family> kFamilies{copy_ops(),     pointwise_ops(), reduction_ops(),
                                             norm_ops(),     matmul_ops(),    spatial_ops(),
                                             movement_ops(), write_ops()};
  return kFamilies;
}

std::vector<std::string> op_names() {
  std::set<std::string> names;
  for (const OpDef& op : views().ops) names.insert(op.name);
  for (const Family& family : compute_families()) {
    for (const OpDef& op : family.ops) names.insert(op.name);
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> ops_matching(std::string_view name) {
  const std::string prefix = (name.starts_with("aten.") ? "" : "aten.") + std::string(name) + ".";
  std::vector<std::string> names = op_names();
  std::erase_if(names, [&](const std::string& op) { return !(op + ".").starts_with(prefix); });
  return names;
}

}  // namespace stridefuzz
