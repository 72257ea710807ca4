#include "oracle/locate/compiler_steps.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace stridefuzz {
namespace {

using CompilerSteps = std::vector<CompilerStep>;
using StepKind = CompilerStep::Kind;

constexpr size_t kMostTriedSingly = 16;

// One compile of a hit's program, with some steps left out.
struct Compile {
  bool shows_hit = false;
  bool is_cured = false;  // It was compared, and nothing else went wrong in the hit's place.
  CompilerSteps steps;
};

Compile compile_without(Runner& runner, const Hit& hit, const CompilerSteps& steps) {
  const Report report = runner.run_without(steps, hit.program, hit.target);
  const std::vector<Mismatch> mismatches = find_mismatches(report, hit.target);
  Compile compile;
  compile.shows_hit = std::ranges::any_of(mismatches, [&](const Mismatch& x) {
    return x.kind == hit.cause.kind && x.signature == hit.cause.signature;
  });
  compile.is_cured = status_of(report, hit.target).is_compared() &&
                     std::ranges::none_of(mismatches, [&](const Mismatch& x) {
                       return x.kind == hit.cause.kind || !is_metadata(x.kind);
                     });
  if (!report.runs.empty()) compile.steps = report.runs[0].compiler_steps;
  return compile;
}

CompilerSteps of_kinds(CompilerSteps steps, const std::set<StepKind>& kinds) {
  std::erase_if(steps, [&](const CompilerStep& x) { return !kinds.contains(x.kind); });
  return steps;
}

std::optional<CompilerStep> first_that_cures(Runner& runner, const Hit& hit,
                                             const CompilerSteps& steps) {
  for (const CompilerStep& step :
       std::span(steps).first(std::min(steps.size(), kMostTriedSingly))) {
    if (compile_without(runner, hit, {step}).is_cured) return step;
  }
  return std::nullopt;
}

// "rev" for prims.rev.default, and "index_put" for aten.index_put_.default. Inductor treats the
// overloads of an operator in one place.
std::string stem_of(const std::string& op) {
  return subject_of(
      {.op = op.starts_with("prims.") ? op.substr(op.find('.') + 1) : op, .names_overload = false});
}

// The code that a simulated GPU shares with the CPU is one location, whichever shows the bug.
Location in_shared_code(const Hit& hit, std::string component, std::string subject,
                        const CompilerStep& step) {
  const Pipeline& pipeline = *hit.target.pipeline;
  Cause plainest{.kind = hit.cause.kind, .signature = hit.cause.signature};
  plainest.context = WholePipeline{
      pipeline.kin.stands_for.empty() ? &pipeline : pipeline_named(pipeline.kin.stands_for)};
  Location location{.component = std::move(component),
                    .function = step.name,
                    .subject = std::move(subject),
                    .scope = scope_of(plainest),
                    .step = step};
  if (step.place) location.set_place(*step.place);
  return location;
}

Location in_graph_or_scheduler(Runner& runner, const Hit& hit, const CompilerStep& step,
                               const CompilerSteps& all) {
  if (step.kind == StepKind::pattern)
    return in_shared_code(hit, "pattern", as_word(step.name), step);
  if (step.kind == StepKind::pass) {
    // A pass has a rule for each operator that it rewrites.
    const std::optional<std::string> op = step.removed_op ? step.removed_op : settled_cause(hit).op;
    Location location = in_shared_code(hit, "pass", op ? stem_of(*op) : "program", step);
    location.scope.push_back(as_word(step.name));
    return location;
  }
  const CompilerStep narrowest =
      first_that_cures(runner, hit, of_kinds(all, {StepKind::decision})).value_or(step);
  Location location = in_shared_code(hit, "scheduler", narrowest.name, narrowest);
  location.step = step;
  location.is_broad = true;
  return location;
}

// A lowering serves both code generators, so what only one of them gets wrong is that one's bug.
bool is_of_code_generator(Runner& runner, const Hit& hit) {
  const Pipeline& own = *hit.target.pipeline;
  // deeper_cause() has tried such a hit in the pipeline that this one stands for.
  if (!own.kin.stands_for.empty()) return true;
  return std::ranges::any_of(pipelines(), [&](const Pipeline& other) {
    if (other.kin.stands_for != own.name || other.role.only_screens) return false;
    const Target target{&other, hit.target.dynamic};
    const Report report = runner.run(hit.program, target);
    const Verdict verdict = status_of(report, target);
    return verdict.ran_whole() && verdict.unjudged_outputs == 0 &&
           find_mismatches(report, target).empty();
  });
}

// A construct that only the guilty lowering brings is what other lowerings share with it.
Location in_code_generator(const Hit& hit, const CompilerStep& lowering, const Compile& with,
                           const Compile& without) {
  const bool is_triton = hit.target.pipeline->runs_triton_on(hit.cause.on_cuda ? "cuda" : "cpu");
  Cause plainest{.kind = hit.cause.kind, .signature = hit.cause.signature};
  plainest.context = WholePipeline{hit.target.pipeline};
  const CompilerSteps constructs = of_kinds(with.steps, {StepKind::construct});
  const auto own = std::ranges::find_if(
      constructs, [&](const CompilerStep& x) { return std::ranges::count(without.steps, x) == 0; });
  const std::string subject = own != constructs.end() ? own->name : stem_of(lowering.name);
  return {
      .component = "code generator",
      .file = is_triton ? "torch/_inductor/codegen/triton.py" : "torch/_inductor/codegen/cpp.py",
      .function = subject,
      .subject = subject,
      .scope = scope_of(plainest),
      .step = lowering};
}

// Leaving a rule out also hides a bug in those that it leads to, so those come first in `rules`,
// and the search is for the shortest start of that list without which the hit is gone.
std::optional<Location> in_rules(Runner& runner, const Hit& hit, const Compile& whole,
                                 const CompilerSteps& rules) {
  Compile with = whole;
  Compile without;
  size_t too_few = 0;
  size_t enough = rules.size() + 1;
  while (too_few + 1 < enough) {
    const size_t count = std::midpoint(too_few, enough);
    Compile compile = compile_without(runner, hit, {rules.begin(), rules.begin() + count});
    (compile.shows_hit ? too_few : enough) = count;
    (compile.shows_hit ? with : without) = std::move(compile);
  }
  if (!without.is_cured) return std::nullopt;
  const CompilerStep& step = rules[enough - 1];
  if (step.kind == StepKind::lowering && is_of_code_generator(runner, hit))
    return in_code_generator(hit, step, with, without);
  return in_shared_code(hit, name_of(step.kind), stem_of(step.name), step);
}

}  // namespace

std::optional<Location> locate_in_inductor(Runner& runner, const Hit& minimised) {
  const Kind kind = minimised.cause.kind;
  const Target& target = minimised.target;
  if (!target.pipeline->takes_options() || is_fatal(kind)) return std::nullopt;
  const Target first = first_failing_backend(runner, minimised.program, target, kind);
  // Nearly any call that is left to ATen mends a layout, so that would not tell who is guilty.
  const bool may_be_in_rule = !minimised.cause.op && !is_metadata(kind);
  const bool has_decompositions = first.pipeline->name == target.pipeline->kin.witness_backend;
  if (first != target && !(may_be_in_rule && has_decompositions)) return std::nullopt;
  const Compile whole = compile_without(runner, minimised, {});
  if (!whole.shows_hit) return std::nullopt;
  if (first != target)
    return in_rules(runner, minimised, whole, of_kinds(whole.steps, {StepKind::decomposition}));
  if (const auto step = first_that_cures(
          runner, minimised,
          of_kinds(whole.steps, {StepKind::pattern, StepKind::pass, StepKind::scheduler})))
    return in_graph_or_scheduler(runner, minimised, *step, whole.steps);
  if (!may_be_in_rule) return std::nullopt;
  return in_rules(runner, minimised, whole,
                  of_kinds(whole.steps, {StepKind::lowering, StepKind::decomposition}));
}

std::optional<Location> locate_in_pattern(Runner& runner, const Hit& hit) {
  const Kind kind = hit.cause.kind;
  if (!hit.target.pipeline->takes_options() || is_fatal(kind) || hit.cause.op) return std::nullopt;
  const Compile whole = compile_without(runner, hit, {});
  const auto step = first_that_cures(
      runner, hit, whole.shows_hit ? of_kinds(whole.steps, {StepKind::pattern}) : CompilerSteps());
  if (!step) return std::nullopt;
  return on_device_of(hit, in_graph_or_scheduler(runner, hit, *step, whole.steps));
}

std::vector<CompilerStep> curing_steps(Runner& runner, const Hit& hit,
                                       const std::vector<CompilerStep>& steps) {
  Compile compile = compile_without(runner, hit, steps);
  std::erase_if(compile.steps, [&](const CompilerStep& x) {
    return !compile.is_cured || std::ranges::count(steps, x) == 0;
  });
  return compile.steps;
}

Target first_failing_backend(Runner& runner, const Program& program, const Target& target,
                             Kind kind) {
  for (const std::string_view name : target.pipeline->kin.earlier_backends) {
    const Target earlier = Target::of(name, target.dynamic);
    if (std::ranges::count(find_mismatches(runner.run(program, earlier), earlier), kind,
                           &Mismatch::kind) > 0) {
      return earlier;
    }
  }
  return target;
}

}  // namespace stridefuzz
