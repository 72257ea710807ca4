#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

// ATen's schemas in the PyTorch under test: those of every public operator, and of every private
// one with a decomposition or a lowering.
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
  std::vector<std::string> choices;  // For a custom operator's string: those that its code has.
};

struct Schema {
  std::vector<Parameter> parameters;
  std::string obstacle;  // Why it cannot be called from this alone, if it cannot.
  bool is_random = false;
  bool is_custom = false;  // So its parameters' names may mean anything.
};

// A catalogue is the JSON in which _worker/operators/catalogue.py gives a release's schemas and
// facts. One is read in a process, when schemas() is first called: that of the build, unless this
// has named another source by then. Null stands for the build's.
void take_catalogue_from(std::function<std::string()> source);

const std::map<std::string, Schema>& schemas();
// Takes what a worker says of custom operators: a JSON object, by schema name. Returns those names.
std::vector<std::string> learn_schemas(std::string_view json);

// Null if it is among neither.
const Schema* schema_of(const std::string& op);

}  // namespace stridefuzz
