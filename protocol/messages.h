#pragma once

#include <cmath>

#include "generators/features.h"
#include "generators/generate.h"
#include "generators/patterns.h"
#include "generators/policy.h"
#include "oracle/blame/judge.h"
#include "program/text.h"
#include "program/validate.h"

// What workers are told and what they observe, as it crosses the pipe. docs/architecture.md has the
// messages that carry it.
namespace stridefuzz {

// Marks a line as a message, among whatever else a worker prints.
inline constexpr char kRecordSeparator = '\x1e';

STRIDEFUZZ_ENUM(Side, ours, eager, pipeline)

STRIDEFUZZ_JSON(Variety, arguments, boundaries, special_values, large_size, idioms, loops, rewrites,
                writes, probes, numbers, regions, random, subclasses, other_first_call, rejected,
                blocks, real_size)
STRIDEFUZZ_JSON(Support, dtypes, ops, left_out, writes, views, strided_inputs)
STRIDEFUZZ_JSON(Policy, ops, first_op, calls_each_op, reads_views, missing_ops, native_only,
                min_calls, max_calls, long_program_percent, usual_max_calls, view_percent,
                backward_percent, extra_output_percent, third_binding_percent, reuse_percent,
                alias_percent, marks_percent, max_size, max_elements, empty_percent,
                size_one_percent, wide_percent, ranks, dtypes, layouts, first_layouts, variety,
                support)
STRIDEFUZZ_JSON(Threshold, negligible, per_term, most_negligible, rounding, of_small,
                of_eager_error, gross, luck, lucky_share)
STRIDEFUZZ_JSON(Screen, thresholds, compared_fields, least_noise, may_flush_denormals)

STRIDEFUZZ_JSON(Site, role, index)
STRIDEFUZZ_JSON(TensorFacts, geometry, dtype, requires_grad, alias, range, device, distinct,
                is_view, written, conj, neg, storage, is_subclass, among)
STRIDEFUZZ_JSON(Rule, stage, place)
STRIDEFUZZ_JSON(Frame, place, operators, callers, callees)
STRIDEFUZZ_JSON(RuleTrace, table, frame, functional_op, has_decomposition)
STRIDEFUZZ_JSON(Error, type, message, phase, call, raised_at, outputs, origin, bases)
STRIDEFUZZ_JSON(Step, op, arguments, phase, call, rule, operands_file)
STRIDEFUZZ_JSON(Race, op, by_index, writes_one_number, reaches)
STRIDEFUZZ_JSON(Drift, distance, share, is_of_tie)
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

STRIDEFUZZ_JSON(Arithmetic, epsilon, terms)
STRIDEFUZZ_JSON(Values, eager, traced, references, elements, arithmetic, largest_beside, turned,
                agrees_on_other_data)
STRIDEFUZZ_JSON(Structures, eager, traced, is_steady)
STRIDEFUZZ_JSON(Run, invalid, accepts, drifts, rerun_raises, races, nothing_compiled,
                has_summed_gradient, error, survived, eager, traced, values, structures, step,
                compiler_steps, strays, unjudged, ops_without_law, edit)
STRIDEFUZZ_JSON(RecordedCall, op, operands, results, origin, form, is_random,
                has_data_dependent_size)
STRIDEFUZZ_JSON(Recording, statements, facts, parameters, device, ops, calls, results,
                outputs_recorded, parameter_names)
STRIDEFUZZ_JSON(Divergence, origin, drift, dtype, op)

inline void to_json(Json& to, const Program& program) { to = to_text(program); }
inline void from_json(const Json& from, Program& program) {
  program = parse_program(from.get<std::string>(), "<engine>");
}
inline void to_json(Json& to, Feature feature) { to = feature.bits; }
inline void from_json(const Json& from, Feature& feature) { feature.bits = from; }

STRIDEFUZZ_ENUM(Hole, tensor, tensors, index, integer, integers, number, boolean, dtype)
STRIDEFUZZ_ENUM(NearMiss, none, likeliest, any)
STRIDEFUZZ_JSON(CompilerPattern, name, program, holes, is_example)

STRIDEFUZZ_JSON(Exempted, why, kind, message)
STRIDEFUZZ_JSON(Verdict, status, exempted, outputs, unjudged_outputs)

struct Generated {
  // If eager died on the way, the program up to the fatal call. Nothing if it was lost.
  std::optional<Program> program;
  // Set if the engine has already run it natively, and found nothing.
  std::optional<Verdict> native_verdict;
  Features features;
};

// What the engine is to generate: the programs numbered from `first` on.
struct Order {
  Policy policy;
  uint64_t seed = 0;
  uint64_t first = 0;
  uint64_t count = 1;
  std::vector<Program> parents;             // The first programs are mutants of these.
  std::vector<std::vector<uint8_t>> bytes;  // For each program, in place of the seed.
  std::optional<CompilerPattern> pattern;   // The other programs spell this.
  NearMiss near_miss = NearMiss::none;      // How far they stray from it.
  bool with_features = false;
  bool screens = false;        // It is also to run each program natively.
  bool keeps_journal = false;  // It is to tell of each step before it takes it.
};

// The order's program of this number, which is not yet screened.
inline Generated generate_one(const Order& order, size_t number, Evaluator& evaluator) {
  ByteChoices recorded(order.bytes.empty() ? std::span<const uint8_t>() : order.bytes.at(number));
  SeededChoices seeded(order.seed, order.first + number);
  Choices& choices = order.bytes.empty() ? static_cast<Choices&>(seeded) : recorded;
  Generated made;
  Features* const reached = order.with_features ? &made.features : nullptr;
  if (number < order.parents.size()) {
    made.program = mutate(order.parents[number], choices, evaluator, order.policy, reached);
  } else if (order.pattern) {
    made.program =
        program_around(*order.pattern, order.near_miss, choices, evaluator, order.policy, reached);
  } else {
    made.program = generate(choices, evaluator, order.policy, reached);
  }
  // A slip of the generator's is to cost one program, which is counted as lost, and not the run.
  return validate(*made.program) ? Generated() : made;
}

STRIDEFUZZ_JSON(Generated, program, native_verdict, features)
STRIDEFUZZ_JSON(Order, policy, seed, first, count, parents, bytes, pattern, near_miss,
                with_features, screens, keeps_journal)

}  // namespace stridefuzz
