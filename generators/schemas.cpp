#include "generators/schemas.h"

#include <mutex>

#include "program/build_info.h"
#include "program/json.h"
#include "program/operators.h"

namespace stridefuzz {

STRIDEFUZZ_ENUM(Parameter::Type, other, tensor, tensors, integer, integers, real, reals, boolean,
                scalar, scalars, dtype, memory_format, device, string)
STRIDEFUZZ_JSON(Parameter, name, type, length, is_optional, has_default, is_keyword, is_written,
                choices)
STRIDEFUZZ_JSON(Schema, parameters, obstacle, is_random, is_custom)

namespace {

std::mutex learnt_schemas_mutex;
std::map<std::string, Schema> learnt_schemas;
std::function<std::string()> catalogue_source;

std::map<std::string, Schema> read_catalogue() {
  const std::lock_guard lock(learnt_schemas_mutex);
  const std::string text = catalogue_source ? catalogue_source() : std::string(kBuiltForCatalogue);
  if (text.empty()) return {};  // A wheel's `report` asks no PyTorch.
  const Json catalogue = Json::parse(text);
  learn_operators(catalogue.at("facts").dump());
  return catalogue.at("schemas");
}

}  // namespace

void take_catalogue_from(std::function<std::string()> source) {
  const std::lock_guard lock(learnt_schemas_mutex);
  catalogue_source = std::move(source);
}

const std::map<std::string, Schema>& schemas() {
  static const std::map<std::string, Schema> kSchemas = read_catalogue();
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
