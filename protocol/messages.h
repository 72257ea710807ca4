#pragma once

#include <cmath>

#include "generators/policy.h"
#include "oracle/blame/judge.h"

// What workers are told and what they observe, as it crosses the pipe. docs/architecture.md has the
// messages that carry it.
namespace stridefuzz {

// Marks a line as a message, among whatever else a worker prints.
inline constexpr char kRecordSeparator = '\x1e';

NLOHMANN_JSON_SERIALIZE_ENUM(Role, {{Role::value, "value"},
                                    {Role::input, "input"},
                                    {Role::output, "output"},
                                    {Role::gradient, "gradient"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Side, {{Side::ours, "reference"},
                                    {Side::eager, "eager"},
                                    {Side::pipeline, "pipeline"}})

STRIDEFUZZ_JSON(Policy, ops, first_op, missing_ops, native_only, min_calls, max_calls,
                long_program_percent, usual_max_calls, view_percent, backward_percent,
                third_binding_percent, reuse_percent, alias_percent, marks_percent, max_size,
                max_elements, empty_percent, size_one_percent, wide_percent, ranks, dtypes, layouts,
                first_layouts)
STRIDEFUZZ_JSON(Threshold, relative, of_largest, of_eager_error)
STRIDEFUZZ_JSON(Screen, thresholds, compared_fields)

STRIDEFUZZ_JSON(Site, role, index)
STRIDEFUZZ_JSON(TensorFacts, geometry, dtype, requires_grad, alias, range, distinct, is_view,
                written, conj, neg, storage)
STRIDEFUZZ_JSON(Rule, stage, place)
STRIDEFUZZ_JSON(Frame, place, operators, callers, callees)
STRIDEFUZZ_JSON(RuleTrace, table, frame, functional_op, has_decomposition)
STRIDEFUZZ_JSON(Error, type, message, phase, call, raised_at)
STRIDEFUZZ_JSON(Step, op, arguments, phase, call, rule, operands_file)
STRIDEFUZZ_JSON(Race, op, by_index, writes_one_number)
STRIDEFUZZ_JSON(Death, side, phase, call)

// An object by role, where nlohmann would make a list of pairs.
inline void to_json(Json& to, const FactsByRole& by_role) {
  for (const auto& [role, tensors] : by_role) to[name_of(role)] = tensors;
}
inline void from_json(const Json& from, FactsByRole& by_role) {
  for (const auto& [role, tensors] : from.items()) tensors.get_to(by_role[Json(role).get<Role>()]);
}

// JSON has no NaN or infinity, so those go as strings.
inline void to_json(Json& to, const Numbers& numbers) {
  for (const double x : numbers) to.push_back(std::isfinite(x) ? Json(x) : Json(std::to_string(x)));
}
inline void from_json(const Json& from, Numbers& numbers) {
  for (const Json& x : from)
    numbers.push_back(x.is_string() ? std::stod(x.get<std::string>()) : x.get<double>());
}

STRIDEFUZZ_JSON(Values, eager, traced, references)
STRIDEFUZZ_JSON(Run, invalid, rerun_differs, races, error, survived, eager, traced, values, step)
STRIDEFUZZ_JSON(Recording, statements, facts, parameters, device, ops)

}  // namespace stridefuzz
