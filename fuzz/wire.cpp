#include "fuzz/wire.h"

#include <nlohmann/json.hpp>

namespace stridefuzz {

NLOHMANN_JSON_SERIALIZE_ENUM(Phase, {{Phase::forward, "forward"}, {Phase::backward, "backward"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Role, {{Role::value, "value"},
                                    {Role::input, "input"},
                                    {Role::output, "output"},
                                    {Role::gradient, "gradient"}})

namespace {

using Json = nlohmann::json;

template <typename Read>
auto if_given(const Json& json, const char* key, const Read& read) {
  const auto found = json.find(key);
  return found == json.end() || found->is_null() ? std::nullopt : std::optional(read(*found));
}

std::optional<size_t> read_call(const Json& json) {
  return if_given(json, "call", [](const Json& call) { return call.get<size_t>(); });
}

Error read_error(const Json& json) {
  return {json.at("type"), json.at("message"), json.at("phase"), read_call(json)};
}

Step read_step(const Json& json) {
  return {json.at("op"), json.at("arguments"), json.at("result_names"), json.at("phase"),
          read_call(json)};
}

TensorFacts read_facts(const Json& json) {
  return {
      {json.at("sizes"), json.at("strides"), json.at("offset")},
      json.at("dtype"),
      json.at("requires_grad"),
      json.at("alias"),
      if_given(json, "range", [](const Json& ends) { return ends.get<std::array<double, 2>>(); })};
}

FactsByRole read_facts_by_role(const Json& json) {
  FactsByRole by_role;
  for (const auto& [role, tensors] : json.items()) {
    auto& list = by_role[Json(role).get<Role>()];
    for (const Json& tensor : tensors) {
      list.push_back(tensor.is_null() ? std::nullopt : std::optional(read_facts(tensor)));
    }
  }
  return by_role;
}

// JSON has no NaN or infinity, so those come as strings.
std::vector<double> read_numbers(const Json& json) {
  std::vector<double> numbers;
  numbers.reserve(json.size());
  for (const Json& x : json) {
    numbers.push_back(x.is_string() ? std::stod(x.get<std::string>()) : x.get<double>());
  }
  return numbers;
}

}  // namespace

Run read_run(const Json& json) {
  Run run{.invalid = if_given(json, "invalid", read_error),
          .step = if_given(json, "step", read_step)};
  if (run.invalid) return run;
  run.repeats = json.at("repeats");
  run.error = if_given(json, "error", read_error);
  run.eager = read_facts_by_role(json.at("eager"));
  run.traced = read_facts_by_role(json.at("traced"));
  for (const Json& entry : json.at("values")) {
    Values& values = run.values[{entry.at("role"), entry.at("index")}];
    values = {read_numbers(entry.at("eager")), read_numbers(entry.at("traced"))};
    for (const Json& reference : entry.at("references")) {
      values.references.push_back(read_numbers(reference));
    }
  }
  return run;
}

void read_progress(const Json& json, Death& death) {
  death.stage = json.at("stage");
  death.phase = json.at("phase");
  death.call = read_call(json);
}

}  // namespace stridefuzz
