#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "program/program.h"

namespace stridefuzz {

// The programs that a backend or an exporter says it can run. docs/backends.md describes each
// field.
struct Support {
  std::set<DType> dtypes;        // None means all.
  std::vector<std::string> ops;  // The same, as names_op() takes them. Views need not be listed.
  std::vector<std::string> left_out;  //
  bool writes = true;
  bool views = true;
  bool strided_inputs = true;

  bool takes(DType dtype) const { return dtypes.empty() || dtypes.contains(dtype); }
  bool takes(const std::string& op) const;
  bool takes(const Input& input) const;
  // The dtypes of its operands and results are not known here.
  bool takes(const Call& call) const;
  bool takes(const Program& program) const;

  bool operator==(const Support&) const = default;
};

}  // namespace stridefuzz
