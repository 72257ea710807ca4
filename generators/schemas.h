#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// ATen's schemas in the PyTorch of the build, which _worker/operator_schemas.py lists: those of
// every public operator, and of every private one with a decomposition or a lowering.
namespace stridefuzz {

struct Parameter {
  enum class Type : uint8_t {
    other,  // A program cannot spell it.
    tensor,
    tensors,
    integer,
    integers,
    real,
    reals,
    boolean,
    scalar,
    scalars,
    dtype,
    memory_format,
    device,
    string
  };

  std::string name;
  Type type = Type::other;
  int64_t length = 0;  // Of a list, if the schema says.
  bool is_optional = false;
  bool has_default = false;
  bool is_keyword = false;
  bool is_written = false;
};

struct Schema {
  std::vector<Parameter> parameters;
  std::string obstacle;  // Why it cannot be called from this alone, if it cannot.
  bool is_random = false;
};

const std::map<std::string, Schema>& schemas();
// Null if it is not among them.
const Schema* schema_of(const std::string& op);

}  // namespace stridefuzz
