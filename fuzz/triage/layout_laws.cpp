#include "fuzz/triage/layout_laws.h"

#include <fmt/format.h>

#include "fuzz/os/errors.h"
#include "fuzz/sources/sources.h"
#include "generators/examples.h"
#include "generators/op_table.h"
#include "laws/fitting.h"
#include "program/operators.h"
#include "program/validate.h"

namespace stridefuzz {
namespace {

// A law that was fitted on eight probes often fails on the next.
constexpr uint64_t kOwnPrograms = 24;
constexpr uint64_t kOtherPrograms = 24;
constexpr size_t kLeastProbes = 12;
constexpr uint64_t kSeed = 0;

// The tensor whose layout is wrong: a result of a call, or the gradient of one of its operands.
struct ProbedCall {
  std::string op;
  Phase phase = Phase::forward;
  size_t index = 0;
};

std::optional<ProbedCall> probed_call_of(const Finding& finding) {
  const Program& program = finding.subject.program();
  const auto [role, index] = finding.evidence.site.value();
  if (role != Role::output && role != Role::gradient) return std::nullopt;
  const bool is_result = role == Role::output;
  const std::string name =
      is_result ? program.outputs.at(index).name : program.inputs.at(index).name;
  for (const Call& call : program.calls) {
    const std::vector<std::string> names = is_result ? call.results : call.operands();
    if (const auto found = std::ranges::find(names, name); found != names.end()) {
      return ProbedCall{call.op, is_result ? Phase::forward : Phase::backward,
                        static_cast<size_t>(found - names.begin())};
    }
  }
  return std::nullopt;
}

std::optional<laws::Probe> probe_in(const Program& program, const FactsByRole& facts,
                                    const ProbedCall& probed) {
  const auto call = std::ranges::find(program.calls, probed.op, &Call::op);
  if (call == program.calls.end()) return std::nullopt;
  const auto layout_of = [&](Role role, const std::string& name) -> std::optional<Geometry> {
    const size_t index = program.index_of(name);
    if (!facts.contains(role) || index >= facts.at(role).size() || !facts.at(role)[index])
      return std::nullopt;
    return facts.at(role)[index]->geometry;
  };
  const bool is_forward = probed.phase == Phase::forward;
  std::vector<std::string> operands = call->operands();
  const std::vector<std::string>& candidates = is_forward ? call->results : operands;
  // The gradients of a value that is used twice are summed.
  if (probed.index >= candidates.size() ||
      std::ranges::count(candidates, candidates[probed.index]) > 1)
    return std::nullopt;
  const auto result =
      layout_of(is_forward ? Role::value : Role::gradient, candidates[probed.index]);
  const auto tangent = layout_of(Role::gradient, call->results[0]);
  if (!result || (!is_forward && !tangent)) return std::nullopt;
  laws::Probe probe{.result = *result};
  if (!is_forward) {
    probe.operands = {*tangent};
    operands.insert(operands.begin(), call->results[0]);
  }
  for (const std::string& operand : operands) {
    if (const auto layout = layout_of(Role::value, operand)) probe.operands.push_back(*layout);
  }
  return laws::is_telling(probe) ? std::optional(probe) : std::nullopt;
}

// With the finding's own arguments and sizes.
std::vector<Program> in_other_layouts(const Program& own) {
  std::vector<Program> programs;
  const Policy policy;
  for (uint64_t number = 0; number < kOwnPrograms; ++number) {
    SeededChoices choices(kSeed, number);
    Dice dice(choices);
    Program program = own;
    const auto drawn = [&](size_t rank) {
      return dice.arrangement(static_cast<int64_t>(rank), dice.weighted(policy.layouts));
    };
    for (Input& input : program.inputs) {
      if (!input.distinct && !input.number) lay_out(input, drawn(input.sizes.size()));
    }
    for (Output& output : program.outputs) {
      if (output.tangent && output.tangent->rank() > 0)
        output.tangent = drawn(output.tangent->rank());
    }
    if (!validate(program)) programs.push_back(program);
  }
  return programs;
}

// With other ranks, sizes, dtypes and arguments.
std::vector<Program> other_calls(Workers& workers, const ProbedCall& probed) {
  if (family_of(probed.op).ops.empty() || is_custom({.op = probed.op})) return {};
  Order order{.policy = {.ops = {probed.op},
                         .first_op = probed.op,
                         .missing_ops = workers.lacks().ops,
                         .max_calls = 4,
                         .long_program_percent = 0,
                         .usual_max_calls = 1,
                         .view_percent = 0,
                         .backward_percent = probed.phase == Phase::backward ? 100 : 0,
                         .alias_percent = 0,
                         .marks_percent = 0,
                         .empty_percent = 0,
                         .size_one_percent = 0,
                         .wide_percent = 0,
                         .ranks = {{2, 1}, {3, 2}, {4, 4}, {5, 2}}},
              .seed = kSeed,
              .count = kOtherPrograms};
  even_out_dtypes(order.policy);
  std::vector<Program> programs;
  for (const Generated& generated : workers.generate(order)) {
    if (generated.program) programs.push_back(*generated.program);
  }
  return programs;
}

struct Probes {
  std::vector<laws::Probe> eager;
  std::vector<laws::Probe> traced;
};

void add_probes(Probes& probes, Workers& workers, const std::vector<Program>& programs,
                const ProbedCall& probed, const Target& target) {
  for (Program program : programs) {
    program.bindings.resize(1);
    program = tidied(program);
    const std::vector<Run> runs = workers.run(program, Target::eager()).runs;
    const auto eager = runs.empty() ? std::nullopt : probe_in(program, runs[0].eager, probed);
    if (!eager) continue;
    probes.eager.push_back(*eager);
    if (!target.pipeline->exposes_nodes() || target.dynamic ||
        probes.traced.size() >= 2 * kLeastProbes)
      continue;
    for (const Run& run : workers.run(program, target).runs) {
      // A worker that sees no difference sends only eager's layouts.
      const bool agrees = run.traced.empty() && !run.error && !run.invalid;
      if (const auto traced = agrees ? eager : probe_in(program, run.traced, probed))
        probes.traced.push_back(*traced);
    }
  }
}

}  // namespace

std::optional<LayoutLaws> infer_laws(Workers& workers, const Finding& finding) {
  if (finding.cause.kind != Kind::stride || finding.subject.is_case() || !finding.evidence.site ||
      finding.target.pipeline->is_in_engine())
    return std::nullopt;
  LayoutLaws found{.note = "none of the usual laws fits eager's layouts"};
  const std::optional<ProbedCall> probed = probed_call_of(finding);
  if (!probed || has_shared_inputs(finding.subject.program())) return found;

  Probes all;
  add_probes(all, workers, in_other_layouts(finding.subject.program()), *probed, finding.target);
  const Probes own = all;
  add_probes(all, workers, other_calls(workers, *probed), *probed, finding.target);
  const auto& candidates =
      probed->phase == Phase::forward ? laws::of_a_call() : laws::of_a_backward();
  const auto fitting = [&](const std::vector<laws::Probe>& probes) {
    return probes.size() < kLeastProbes ? std::nullopt : laws::first_fitting(candidates, probes);
  };
  const std::optional<laws::Law> general = fitting(all.eager);
  const std::optional<laws::Law> eager = general ? general : fitting(own.eager);
  if (!eager) {
    if (all.eager.size() < kLeastProbes) found.note = "too few calls could be probed for a law";
    return found;
  }
  const bool is_general = general && all.eager.size() > own.eager.size();
  std::optional<laws::Law> rule = fitting(general ? all.traced : own.traced);
  if (all.traced.empty()) {
    // One sample tells only the plainest law.
    const Geometry& traced = finding.evidence.traced_layout;
    if (class_of(traced) == LayoutClass::contiguous) rule = laws::kContiguous;
  }
  if (rule && rule->name == eager->name) rule.reset();
  found.eager = eager->name;
  if (rule) found.rule = rule->name;
  found.note = fmt::format("{}eager {}; the rule {}", is_general ? "" : "with these arguments, ",
                           eager->words, rule ? rule->words : "does not always");
  return found;
}

}  // namespace stridefuzz
