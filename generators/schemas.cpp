#include "generators/schemas.h"

#include "generators/schemas_json.h"
#include "program/json.h"

namespace stridefuzz {

STRIDEFUZZ_ENUM(Parameter::Type, other, tensor, tensors, integer, integers, real, reals, boolean,
                scalar, scalars, dtype, memory_format, device, string)
STRIDEFUZZ_JSON(Parameter, name, type, length, is_optional, has_default, is_keyword, is_written)
STRIDEFUZZ_JSON(Schema, parameters, obstacle, is_random)

const std::map<std::string, Schema>& schemas() {
  static const std::map<std::string, Schema> kSchemas = Json::parse(embedded::schemas_json);
  return kSchemas;
}

const Schema* schema_of(const std::string& op) {
  const auto found = schemas().find(op);
  return found == schemas().end() ? nullptr : &found->second;
}

}  // namespace stridefuzz
