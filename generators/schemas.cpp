#include "generators/schemas.h"

#include <mutex>

#include "generators/schemas_json.h"
#include "program/json.h"

namespace stridefuzz {

STRIDEFUZZ_ENUM(Parameter::Type, other, tensor, tensors, integer, integers, real, reals, boolean,
                scalar, scalars, dtype, memory_format, device, string)
STRIDEFUZZ_JSON(Parameter, name, type, length, is_optional, has_default, is_keyword, is_written,
                choices)
STRIDEFUZZ_JSON(Schema, parameters, obstacle, is_random, is_custom)

namespace {

std::mutex learnt_schemas_mutex;
std::map<std::string, Schema> learnt_schemas;

}  // namespace

const std::map<std::string, Schema>& schemas() {
  static const std::map<std::string, Schema> kSchemas = Json::parse(embedded::schemas_json);
  return kSchemas;
}

std::vector<std::string> learn_schemas(std::string_view json) {
  const std::map<std::string, Schema> some = Json::parse(json);
  const std::lock_guard lock(learnt_schemas_mutex);
  std::vector<std::string> names;
  names.reserve(some.size());
  for (const auto& entry : some) names.push_back(learnt_schemas.insert(entry).first->first);
  return names;
}

const Schema* schema_of(const std::string& op) {
  if (const auto found = schemas().find(op); found != schemas().end()) return &found->second;
  const std::lock_guard lock(learnt_schemas_mutex);
  const auto found = learnt_schemas.find(op);
  return found == learnt_schemas.end() ? nullptr : &found->second;
}

}  // namespace stridefuzz
