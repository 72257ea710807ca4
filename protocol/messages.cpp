#include "protocol/messages.h"

#include <cmath>

namespace stridefuzz {

NLOHMANN_JSON_SERIALIZE_ENUM(Phase, {{Phase::forward, "forward"}, {Phase::backward, "backward"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Role, {{Role::value, "value"},
                                    {Role::input, "input"},
                                    {Role::output, "output"},
                                    {Role::gradient, "gradient"}})

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Policy, ops, first_op, missing_ops, native_only, min_calls,
                                   max_calls, long_program_percent, usual_max_calls, view_percent,
                                   backward_percent, third_binding_percent, reuse_percent,
                                   alias_percent, marks_percent, max_size, max_elements,
                                   empty_percent, size_one_percent, wide_percent, ranks, dtypes,
                                   layouts, first_layouts)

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

Place read_place(const Json& json) {
  return {json.at("file"), json.at("line"), json.at("function")};
}

Error read_error(const Json& json) {
  return {json.at("type"), json.at("message"), json.at("phase"), read_call(json),
          if_given(json, "raised_at", read_place)};
}

Step read_step(const Json& json) {
  return {json.at("op"),
          json.at("arguments"),
          json.at("phase"),
          read_call(json),
          if_given(json, "rule", read_rule),
          json.value("operands_file", "")};
}

TensorFacts read_facts(const Json& json) {
  return {
      {json.at("sizes"), json.at("strides"), json.at("offset")},
      json.at("dtype"),
      json.at("requires_grad"),
      json.at("alias"),
      if_given(json, "range", [](const Json& ends) { return ends.get<std::array<double, 2>>(); }),
      json.value("distinct", false),
      json.value("is_view", false),
      json.value("written", false),
      json.value("conj", false),
      json.value("neg", false),
      json.value("storage", int64_t{0})};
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

Run read_run(const Json& json) {
  Run run{.invalid = if_given(json, "invalid", read_error),
          .step = if_given(json, "step", read_step)};
  if (run.invalid) return run;
  run.repeats = json.at("repeats");
  run.error = if_given(json, "error", read_error);
  run.survived = if_given(json, "survived", read_error);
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

Json write_error(const std::optional<Error>& error) {
  if (!error) return nullptr;
  return {{"type", error->type},
          {"message", error->message},
          {"phase", error->phase},
          {"call", error->call ? Json(*error->call) : Json()}};
}

Json write_facts_by_role(const FactsByRole& by_role) {
  Json json = Json::object();
  for (const auto& [role, tensors] : by_role) {
    Json& list = json[Json(role).get<std::string>()] = Json::array();
    for (const std::optional<TensorFacts>& x : tensors) {
      list.push_back(!x ? Json()
                        : Json{{"sizes", x->geometry.sizes},
                               {"strides", x->geometry.strides},
                               {"offset", x->geometry.offset},
                               {"dtype", x->dtype},
                               {"requires_grad", x->requires_grad},
                               {"alias", x->alias},
                               {"range", x->range ? Json(*x->range) : Json()}});
    }
  }
  return json;
}

Json write_numbers(const std::vector<double>& numbers) {
  Json json = Json::array();
  for (const double x : numbers) {
    json.push_back(std::isfinite(x) ? Json(x) : Json(std::to_string(x)));
  }
  return json;
}

}  // namespace

Json write_policy(const Policy& policy) { return policy; }

Policy read_policy(const Json& json) { return json; }

Json write_runs(const std::vector<Run>& runs) {
  Json json = Json::array();
  for (const Run& run : runs) {
    Json values = Json::array();
    for (const auto& [site, entry] : run.values) {
      Json references = Json::array();
      for (const auto& reference : entry.references) references.push_back(write_numbers(reference));
      values.push_back({{"role", site.role},
                        {"index", site.index},
                        {"eager", write_numbers(entry.eager)},
                        {"traced", write_numbers(entry.traced)},
                        {"references", references}});
    }
    json.push_back({{"invalid", write_error(run.invalid)},
                    {"repeats", run.repeats},
                    {"error", write_error(run.error)},
                    {"survived", write_error(run.survived)},
                    {"eager", write_facts_by_role(run.eager)},
                    {"traced", write_facts_by_role(run.traced)},
                    {"values", values}});
  }
  return json;
}

Report read_report(const std::variant<Json, Death>& answer) {
  if (const auto* death = std::get_if<Death>(&answer)) return {.death = *death};
  Report report;
  for (const Json& run : std::get<Json>(answer)) report.runs.push_back(read_run(run));
  return report;
}

std::vector<Recording> read_recordings(const Json& json) {
  std::vector<Recording> recordings;
  for (const Json& entry : json) {
    recordings.push_back({entry.at("statements"), read_facts_by_role(entry.at("facts")),
                          entry.at("parameters"), entry.at("ops")});
  }
  return recordings;
}

Rule read_rule(const Json& json) {
  return {json.at("stage"), if_given(json, "place", read_place), json.value("shared_as", ""),
          json.value("has_rival", false)};
}

void read_progress(const Json& json, Death& death) {
  death.stage = json.at("stage");
  death.phase = json.at("phase");
  death.call = read_call(json);
}

}  // namespace stridefuzz
