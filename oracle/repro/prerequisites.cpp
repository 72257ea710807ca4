#include "oracle/repro/prerequisites.h"

#include "program/text.h"

namespace stridefuzz {
namespace {

bool may_run_inductor(const Pipeline& pipeline) {
  return pipeline.code.is_users || pipeline.includes(*Target::default_compiler().pipeline);
}

std::string words_of(const Prerequisites& some) {
  return to_text(some).substr(kRequires.size() + 1);
}

}  // namespace

Prerequisites::value_type shapes_of(const Target& target) {
  return {kShapesPrerequisite, target.dynamic ? "dynamic" : "static"};
}

Prerequisites prerequisites_of(const Target& target, const Environment& environment) {
  const Pipeline& pipeline = *target.pipeline;
  auto [all, of_inductor, of_cpp_kernels] = environment.surroundings;
  if (Target{&pipeline, !target.dynamic}.exists()) all.insert(shapes_of(target));
  if (may_run_inductor(pipeline)) all.merge(of_inductor);
  const bool builds_cpp = pipeline.code.builds_kernels || pipeline.code.builds_library;
  if (builds_cpp && environment.device == "cpu") all.merge(of_cpp_kernels);
  return all;
}

Prerequisites prerequisites_of(const Finding& finding, const Environment& environment) {
  Prerequisites all = prerequisites_of(finding.target, environment);
  if (finding.needs_prelude) all.emplace(kCasePrerequisite, "repro.py");
  if (finding.flaky) all.emplace(kFlakyPrerequisite, environment.torch_version);
  return all;
}

Prerequisites beyond_repro(Prerequisites prerequisites) {
  std::erase_if(prerequisites, [](const auto& x) {
    return x.first == kShapesPrerequisite || x.first == kImportPrerequisite ||
           x.first == kCasePrerequisite;
  });
  return prerequisites;
}

bool may_be_of_mode(const Prerequisites& stored, const Target& target) {
  return target.exists() && (stored.contains(shapes_of(target)) ||
                             !stored.contains(shapes_of({target.pipeline, !target.dynamic})));
}

std::string why_not_as_found(const Prerequisites& stored, const Pipeline* pipeline,
                             const Environment& environment) {
  const auto& [of_all, of_inductor, of_cpp_kernels] = environment.surroundings;
  Prerequisites missing;
  for (const auto& x : stored) {
    if (x.first != kShapesPrerequisite && x.first != kFlakyPrerequisite && !of_all.contains(x) &&
        !of_inductor.contains(x) && !of_cpp_kernels.contains(x))
      missing.insert(x);
  }
  if (!missing.empty()) return "it was found with " + words_of(missing);
  if (pipeline == nullptr || !may_run_inductor(*pipeline)) return "";
  Prerequisites further = of_inductor;
  std::erase_if(further, [&](const auto& x) { return stored.contains(x); });
  return further.empty() ? "" : "it was found without " + words_of(further);
}

}  // namespace stridefuzz
