#include "oracle/witness/witness.h"
#include "pipelines/arbiters.h"
#include "program/operators.h"

namespace stridefuzz {
namespace {

constexpr const char* kOtherValues = "eager gives other values on contiguous tensors";
constexpr int64_t kMostElementsDifferenced = 1024;

// Whether the arbiter's values are the pipeline's, as opposed to eager's.
bool sides_with(const Values& pipeline, const Values& arbiter) {
  if (pipeline.traced.size() != arbiter.traced.size()) return false;
  double from_pipeline = 0;
  double from_eager = 0;
  for (size_t i = 0; i < arbiter.traced.size(); ++i) {
    const auto distance_to = [&](double other) {
      const double own = arbiter.traced[i];
      if (own == other || (std::isnan(own) && std::isnan(other))) return 0.0;
      return std::isfinite(own - other) ? std::abs(own - other) : std::numeric_limits<float>::max();
    };
    from_pipeline = std::max(from_pipeline, distance_to(pipeline.traced[i]));
    from_eager = std::max(from_eager, distance_to(arbiter.eager[i]));
  }
  return from_pipeline < from_eager / 10;
}

std::optional<Witness> wrong_values_in_eager(Runner& runner, const Finding& finding,
                                             const Target& arbiter, const char* words) {
  const Report arbitration = runner.run(finding.subject.program(), arbiter);
  const auto is_value = [&](const Mismatch& x) {
    return x.kind == Kind::value && x.site == finding.evidence.site;
  };
  for (size_t binding = 0; binding < arbitration.runs.size(); ++binding) {
    const Run& run = arbitration.runs[binding];
    const std::vector<Mismatch> mismatches = find_mismatches(run, arbiter);
    const auto found = std::ranges::find_if(mismatches, is_value);
    if (found == mismatches.end() || !run.values.contains(*found->site)) continue;
    const Report own = runner.run(finding.subject.program(), finding.target);
    if (binding < own.runs.size() && own.runs[binding].values.contains(*found->site) &&
        sides_with(own.runs[binding].values.at(*found->site), run.values.at(*found->site)))
      return Witness{finding.subject.program(), arbiter, *found, words};
  }
  return std::nullopt;
}

// A compiler lays each tangent out like its output. If eager is wrong on those, and the pipeline
// then agrees with it, the pipeline has only run eager's kernel.
std::optional<Witness> wrong_on_compilers_tangents(Runner& runner, const Finding& finding) {
  const std::vector<FactsByRole> eager =
      judge(runner, finding.subject.program(), Target::eager()).eager;
  Program program = finding.subject.program();
  for (size_t i = 0; i < program.outputs.size() && !eager.empty(); ++i) {
    const auto& output = eager[0].at(Role::output).at(i);
    if (output && program.outputs[i].tangent)
      program.outputs[i].tangent = normalised({.order = approximate(output->geometry).order});
  }
  if (program == finding.subject.program()) return std::nullopt;
  const Target arbiter = on_contiguous_tensors();
  for (const Mismatch& mismatch : find_mismatches(runner.run(program, arbiter), arbiter)) {
    if (mismatch.kind != Kind::value || mismatch.site != finding.evidence.site) continue;
    const Report own = runner.run(program, finding.target);
    if (status_of(own, finding.target).is_compared() &&
        find_mismatches(own, finding.target).empty())
      return Witness{program, arbiter, mismatch, kOtherValues};
  }
  return std::nullopt;
}

// A compiler runs the backward of every output, and so meets errors that eager has only been
// spared.
std::optional<Witness> error_in_eager(Runner& runner, const Finding& finding) {
  const std::vector<FactsByRole> eager =
      judge(runner, finding.subject.program(), Target::eager()).eager;
  if (eager.empty()) return std::nullopt;
  Program all = finding.subject.program();
  Program dense = all;
  for (size_t i = 0; i < all.outputs.size(); ++i) {
    const auto& facts = eager[0].at(Role::output).at(i);
    if (!facts || !facts->requires_grad) continue;
    dense.outputs[i].tangent.emplace();
    if (!all.outputs[i].tangent) all.outputs[i].tangent.emplace();
  }
  for (Input& input : dense.inputs) input.layout = Arrangement{};
  if (all == finding.subject.program() || has_shared_inputs(all)) return std::nullopt;
  const std::optional<Error> error = judge(runner, all, Target::eager()).reason;
  if (!error || first_line(*error) != finding.evidence.traced ||
      !judge(runner, dense, Target::eager()).is_compared())
    return std::nullopt;
  return Witness{all,
                 on_contiguous_tensors(),
                 {.kind = Kind::accepts,
                  .phase = error->phase,
                  .eager = first_line(*error),
                  .traced = "runs",
                  .message = error->message},
                 "eager raises the same error, but not on contiguous tensors"};
}

// With detach, no_grad or an autograd.Function, a gradient is meant to differ from the slope. A
// pipeline that agrees with finite differences has then ignored that.
bool chooses_own_gradient(Runner& runner, const Program& program) {
  const std::vector<FactsByRole> eager = judge(runner, program, Target::eager()).eager;
  if (eager.empty() || has_regions(program) || has_mark(program, &Marks::no_grad)) return true;
  const auto facts_of = [&](const std::string& name) {
    return eager[0].at(Role::value).at(program.index_of(name));
  };
  return std::ranges::any_of(program.calls, [&](const Call& call) {
    const auto result = facts_of(call.results[0]);
    const bool is_cut_off = result && !result->requires_grad &&
                            is_differentiable(dtype_named(result->dtype).value_or(DType::int64));
    return is_cut_off && std::ranges::any_of(call.operands(), [&](const std::string& x) {
             return facts_of(x) && facts_of(x)->requires_grad;
           });
  });
}

bool may_be_differenced(const Program& program) {
  int64_t elements = 0;
  for (const Input& input : program.inputs) {
    if (input.requires_grad && !is_floating(input.dtype)) return false;
    elements += geometry_of(input.sizes, input.layout, program.bindings.back()).numel();
  }
  return elements <= kMostElementsDifferenced;
}

}  // namespace

std::optional<Witness> arbitrate(Runner& runner, const Finding& finding) {
  if (finding.subject.is_case()) return std::nullopt;
  const Program& program = finding.subject.program();
  const Pipeline& pipeline = *finding.target.pipeline;
  // Copies would change what these programs mean, or which element gets which random number.
  const bool minds_memory =
      has_shared_inputs(program) || std::ranges::any_of(program.calls, [](const Call& x) {
        return observes_layout(x.op) || x.marks.seeded ||
               (writes_in_place(x) && !has_out_argument(x));
      });
  if (pipeline.is_in_engine() || pipeline.role.checks != nullptr || minds_memory || finding.caveat)
    return std::nullopt;
  if (finding.cause.kind == Kind::error) return error_in_eager(runner, finding);
  if (finding.cause.kind != Kind::value) return std::nullopt;
  if (auto witness = wrong_values_in_eager(runner, finding, on_contiguous_tensors(), kOtherValues))
    return witness;
  if (finding.evidence.phase != Phase::backward) return std::nullopt;
  if (auto witness =
          pipeline.is_compiler() ? wrong_on_compilers_tangents(runner, finding) : std::nullopt)
    return witness;
  if (!may_be_differenced(program) || chooses_own_gradient(runner, program)) return std::nullopt;
  const std::optional<Witness> witness =
      wrong_values_in_eager(runner, finding, by_finite_differences(),
                            "eager's gradient disagrees with finite differences");
  // One NaN among the results leaves no slope to be measured.
  return witness && witness->evidence.is_nan ? std::nullopt : witness;
}

}  // namespace stridefuzz
