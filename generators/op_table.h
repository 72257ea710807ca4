#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "generators/draw.h"

namespace stridefuzz {

// An entry of the operator table says how to choose arguments, and nothing about results. It need
// not be exact: the generator runs the call eagerly, and draws again if PyTorch refuses it.
using DrawArgs = std::function<Args(Draw&)>;

struct OpDef {
  std::string name;
  DrawArgs draw;
};

// The operators of one file in ops/. A family is picked by weight, then one of its members.
struct Family {
  int weight = 0;
  std::vector<OpDef> ops;

  // Adds operators that take the same arguments, named as aten_schema_name() takes them.
  void add(std::initializer_list<std::string_view> names, const DrawArgs& draw);
};

const Family& views();
const std::vector<Family>& compute_families();

// The schema names of all that the generator can emit, sorted.
std::vector<std::string> op_names();
// Those that a short name (add), a name with its namespace (aten.add) or a schema name stands for.
std::vector<std::string> ops_matching(std::string_view name);

}  // namespace stridefuzz
